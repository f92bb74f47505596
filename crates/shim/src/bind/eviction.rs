//! Narrows `rndc flushname` to one type. Left alone it removes all that is cached at a name, and
//! at a zone's apex that includes the keys and the delegation.
//!
//! `PQDNS_EVICT` names a file that holds the type's number at the time of the command.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::{env, fs};

use super::libdns::{self as real, SUCCESS};

const ANY: u16 = 255;

thread_local! {
    static ONLY: Cell<Option<u16>> = const { Cell::new(None) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dns_cache_flushnode(
    cache: *mut c_void,
    name: *const c_void,
    tree: bool,
) -> c_int {
    let written = env::var_os("PQDNS_EVICT").and_then(|file| fs::read_to_string(file).ok());
    ONLY.set(written.and_then(|number| number.parse().ok()));
    // SAFETY: the caller meets the terms of libdns's function.
    let status = unsafe { real::flush_name(cache, name, tree) };
    ONLY.set(None);
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dns_db_deleterdataset(
    db: *mut c_void,
    node: *mut c_void,
    version: *mut c_void,
    rtype: u16,
    covers: u16,
) -> c_int {
    // A signature or a denial covers its type, and NXDOMAIN covers ANY.
    if (ONLY.get()).is_some_and(|only| rtype != only && covers != only && covers != ANY) {
        return SUCCESS;
    }
    // SAFETY: the caller meets the terms of libdns's function.
    unsafe { real::delete_rrset(db, node, version, rtype, covers) }
}
