//! `GetProcAddress`, for code that the loader has no symbols of.

use std::ffi::{CStr, c_void};
use std::ptr;

use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};

use crate::runtime::companions::with_owner;
use crate::runtime::handlers::Owner;
use crate::runtime::services::{Start, look_up};

pub(super) fn function(name: &str) -> Option<usize> {
    (name == "__orcjit_get_proc_address").then_some(get_proc_address as *const () as usize)
}

pub(super) fn companion(name: &str) -> Option<String> {
    (name == "GetProcAddress").then(|| with_owner("ptr", name, "ptr %image, ptr %name", "get_proc_address"))
}

/// The module stands for the program, whose handle may also be given as null.
///
/// # Safety
/// As for the system's.
unsafe extern "C" fn get_proc_address(owner: &Owner, image: *mut c_void, name: *const u8) -> usize {
    let is_ordinal = name.addr() <= usize::from(u16::MAX);
    // SAFETY: by the caller's promise the handle is valid, and the name is an ordinal or a C string.
    unsafe {
        let ask_system = |name| GetProcAddress(image, name).map_or(0, |address| address as usize);
        if is_ordinal || !image.is_null() && image != GetModuleHandleW(ptr::null()) {
            return ask_system(name);
        }
        look_up(owner, CStr::from_ptr(name.cast()).to_bytes(), Start::AtModule)
            .unwrap_or_else(|name| ask_system(name.as_ptr().cast()))
    }
}
