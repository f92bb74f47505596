//! Safe access to Knot's zone scanner and presentation format, which knotd reads our output with.

use std::ffi::{CStr, CString, c_char, c_int};

pub const MAX_NAME_BYTES: usize = 255;

unsafe extern "C" {
    fn pqdns_reads_as(line: *const u8, length: usize, data: *const u8, len: usize) -> bool;
    fn pqdns_rdata_text(rtype: u16, data: *const u8, len: u16, text: *mut u8, room: usize)
    -> c_int;
    fn pqdns_time_text(seconds: u32, text: *mut u8, room: usize);
    fn knot_dname_from_str(wire: *mut u8, text: *const c_char, room: usize) -> *mut u8;
    fn knot_dname_to_str(text: *mut u8, wire: *const u8, room: usize) -> *mut u8;
    fn knot_rrtype_to_string(rtype: u16, text: *mut u8, room: usize) -> c_int;
}

/// Whether Knot's scanner reads `line` as one record with this data.
pub fn reads_as(line: &[u8], rdata: &[u8]) -> bool {
    // SAFETY: each pointer comes with its length.
    unsafe { pqdns_reads_as(line.as_ptr(), line.len(), rdata.as_ptr(), rdata.len()) }
}

/// Appends the presentation format of `rdata`, unless Knot finds it malformed.
pub fn write_rdata(out: &mut Vec<u8>, rtype: u16, rdata: &[u8]) -> bool {
    let Ok(length) = u16::try_from(rdata.len()) else {
        return false;
    };
    // The wordiest data is a type bitmap: eight names of up to ten characters a byte.
    let room = 256 + 80 * rdata.len();
    out.reserve(room);
    // SAFETY: Knot writes at most `room` bytes of the spare capacity, and says how many.
    unsafe {
        let end = out.as_mut_ptr().add(out.len());
        let written = pqdns_rdata_text(rtype, rdata.as_ptr(), length, end, room);
        usize::try_from(written).is_ok_and(|written| {
            out.set_len(out.len() + written);
            true
        })
    }
}

/// The wire format of a name, followed by padding.
pub fn name_from_text(text: &str) -> Option<[u8; MAX_NAME_BYTES]> {
    let text = CString::new(text).ok()?;
    let mut wire = [0; MAX_NAME_BYTES];
    // SAFETY: `text` is a C string and the room is the buffer's.
    let result = unsafe { knot_dname_from_str(wire.as_mut_ptr(), text.as_ptr(), wire.len()) };
    (!result.is_null()).then_some(wire)
}

/// # Safety
/// `wire` must be a whole, uncompressed name.
pub unsafe fn name_to_text(wire: &[u8]) -> String {
    let mut text = [0; 4 * MAX_NAME_BYTES + 1];
    // SAFETY: the caller vouches for `wire`, and the room is the buffer's.
    unsafe { knot_dname_to_str(text.as_mut_ptr(), wire.as_ptr(), text.len()) };
    until_nul(&text)
}

pub fn type_to_text(rtype: u16) -> String {
    let mut text = [0; 32];
    // SAFETY: the room is the buffer's.
    unsafe { knot_rrtype_to_string(rtype, text.as_mut_ptr(), text.len()) };
    until_nul(&text)
}

/// YYYYMMDDHHMMSS in UTC, as in an RRSIG.
pub fn time_to_text(seconds: u32) -> String {
    let mut text = [0; 16];
    // SAFETY: the room is the buffer's.
    unsafe { pqdns_time_text(seconds, text.as_mut_ptr(), text.len()) };
    until_nul(&text)
}

fn until_nul(buffer: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(buffer).unwrap_or_default();
    text.to_string_lossy().into_owned()
}
