//! The real libdnssec, found behind this library in the dynamic linker's order.

use std::ffi::{c_int, c_void};

// From libdnssec/error.h.
pub const EOK: c_int = 0;
pub const EINVAL: c_int = -libc::EINVAL;
pub const INVALID_KEY_ALGORITHM: c_int = -1490;
pub const INVALID_SIGNATURE: c_int = -1481;

pub type Key = c_void;
pub type Context = c_void;

/// `dnssec_binary_t`.
#[repr(C)]
pub struct Binary {
    pub size: usize,
    pub data: *mut u8,
}

impl Binary {
    pub const EMPTY: Self = Self {
        size: 0,
        data: std::ptr::null_mut(),
    };

    /// # Safety
    /// `binary` is null, or it and its data are valid for `'a`.
    pub unsafe fn bytes<'a>(binary: *const Self) -> Option<&'a [u8]> {
        // SAFETY: the caller vouches for both pointers, unless they are null.
        unsafe {
            let binary = binary.as_ref().filter(|binary| !binary.data.is_null())?;
            Some(std::slice::from_raw_parts(binary.data, binary.size))
        }
    }
}

real! {
    c"dnssec_algorithm_key_support" fn algorithm_key_support(number: c_int) -> bool;
    c"dnssec_key_get_algorithm" fn key_get_algorithm(key: *const Key) -> u8;
    c"dnssec_key_get_pubkey" fn key_get_pubkey(key: *const Key, field: *mut Binary) -> c_int;
    c"dnssec_key_get_rdata" fn key_get_rdata(key: *const Key, rdata: *mut Binary) -> c_int;
    c"dnssec_key_set_rdata" fn key_set_rdata(key: *mut Key, rdata: *const Binary) -> c_int;
    c"dnssec_sign_new" fn sign_new(context: *mut *mut Context, key: *const Key) -> c_int;
    c"dnssec_sign_init" fn sign_init(context: *mut Context) -> c_int;
    c"dnssec_sign_add" fn sign_add(context: *mut Context, data: *const Binary) -> c_int;
    c"dnssec_sign_verify"
        fn sign_verify(context: *mut Context, compare: bool, signature: *const Binary) -> c_int;
    c"dnssec_sign_free" fn sign_free(context: *mut Context) -> ();
}
