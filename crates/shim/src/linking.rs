//! Finds the resolver's own functions, behind this library in the dynamic linker's order.

use std::ffi::{CStr, c_void};

pub fn next_symbol(name: &CStr) -> *mut c_void {
    // SAFETY: `name` is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    if address.is_null() {
        crate::stop(1, format!("the resolver's {name:?} is not loaded"));
    }
    address
}

macro_rules! real {
    ($($symbol:literal fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        pub unsafe fn $name($($argument: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            static FUNCTION: std::sync::OnceLock<Function> = std::sync::OnceLock::new();
            let find = || crate::linking::next_symbol($symbol);
            // SAFETY: the signature is that of the library's header, whose terms the caller meets.
            unsafe {
                let typed = || std::mem::transmute::<*mut std::ffi::c_void, Function>(find());
                FUNCTION.get_or_init(typed)($($argument),*)
            }
        }
    )*};
}
