//! `dlsym` and `dladdr`, for code that the dynamic loader has no symbols of.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use once_cell::race::OnceBox;

use crate::runtime::companions::with_owner;
use crate::runtime::handlers::Owner;
use crate::runtime::services::{Description, Start, look_up};

pub(super) fn function(name: &str) -> Option<usize> {
    match name {
        "__orcjit_dlsym" => Some(dlsym as *const () as usize),
        "__orcjit_dladdr" => Some(dladdr as *const () as usize),
        _ => None,
    }
}

pub(super) fn companion(name: &str) -> Option<String> {
    match name {
        "dlsym" => Some(with_owner("ptr", name, "ptr %handle, ptr %name", "dlsym")),
        "dladdr" => Some(with_owner("i32", name, "ptr %address, ptr %info", "dladdr")),
        _ => None,
    }
}

/// Whether a search of `handle` starts with the program, or with its caller. The module stands for both.
fn is_own(handle: *mut c_void) -> bool {
    #[cfg(target_os = "macos")]
    if handle == libc::RTLD_SELF || handle == libc::RTLD_MAIN_ONLY {
        return true;
    }
    static PROGRAM: OnceBox<usize> = OnceBox::new();
    // SAFETY: this loads nothing. The program's handle is always the same, and needs no closing.
    let open = || Box::new(unsafe { libc::dlopen(ptr::null(), libc::RTLD_LAZY) }.addr());
    handle == libc::RTLD_DEFAULT || handle.addr() == *PROGRAM.get_or_init(open)
}

/// # Safety
/// As for the C library's.
unsafe extern "C" fn dlsym(owner: &Owner, handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // The host's executable is among what comes after a module.
    let (start, handle) = match handle {
        libc::RTLD_NEXT => (Start::AfterModule, libc::RTLD_DEFAULT),
        _ if is_own(handle) => (Start::AtModule, handle),
        // SAFETY: the caller's promise.
        _ => return unsafe { libc::dlsym(handle, name) },
    };
    // SAFETY: by the caller's promise the name is a C string. The handle is one that is always valid.
    unsafe {
        match look_up(owner, CStr::from_ptr(name).to_bytes(), start) {
            Ok(address) => {
                // A success leaves no error, though our search may have failed in some library.
                libc::dlerror();
                address as *mut c_void
            }
            Err(name) => libc::dlsym(handle, name.as_ptr()),
        }
    }
}

fn ask_loader(address: *const c_void) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::zeroed();
    // SAFETY: the address is only compared, and the structure is valid with null pointers too.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

/// # Safety
/// As for the C library's.
unsafe extern "C" fn dladdr(owner: &Owner, address: *const c_void, info: *mut libc::Dl_info) -> c_int {
    // On Linux the loader knows a slab as a library with no symbols.
    let theirs = ask_loader(address);
    let is_named = theirs.is_some_and(|theirs| !theirs.dli_sname.is_null());
    let ours = (!is_named).then(|| owner.services().describe(address.addr())).flatten();
    let ours = ours.map(|Description { module, name, start }| libc::Dl_info {
        dli_fname: module,
        dli_fbase: theirs.map_or(start as *mut c_void, |slab| slab.dli_fbase),
        dli_sname: name,
        dli_saddr: start as *mut c_void,
    });
    let Some(found) = ours.or(theirs) else { return 0 };
    // SAFETY: the caller's promise.
    unsafe { info.write(found) };
    1
}
