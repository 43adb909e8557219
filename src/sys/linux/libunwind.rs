//! Tells `libunwind.so.8` when code has gone.
//!
//! That unwinder caches how to step out of a frame by the frame's address, and never notices by
//! itself that other code has taken the address. libgcc and LLVM's libunwind cache no such thing.

use std::ffi::{CStr, c_void};
use std::mem::transmute;

use once_cell::race::OnceBox;

/// `unw_flush_cache` and `unw_local_addr_space`, as `<libunwind.h>` spells them.
const NAMES: [&CStr; 2] = if cfg!(target_arch = "x86_64") {
    [c"_Ux86_64_flush_cache", c"_ULx86_64_local_addr_space"]
} else {
    [c"_Uaarch64_flush_cache", c"_ULaarch64_local_addr_space"]
};

static ADDRESSES: OnceBox<[usize; 2]> = OnceBox::new();

/// Finds libunwind if the process has loaded it, and keeps it loaded from then on. `RTLD_NOLOAD` searches
/// the disk, so this is called only where we call `dlopen` anyway.
pub(super) fn find_if_loaded() {
    if ADDRESSES.get().is_some() {
        return;
    }
    // SAFETY: the names are C strings, and `RTLD_NOLOAD` runs no code. A null handle means the
    // process's own symbols.
    let found = unsafe {
        let handle = libc::dlopen(c"libunwind.so.8".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let found = NAMES.map(|name| libc::dlsym(handle, name.as_ptr()) as usize);
        // The message is not left for the host's next `dlerror`.
        libc::dlerror();
        found
    };
    if !found.contains(&0) {
        let _ = ADDRESSES.set(Box::new(found));
    }
}

pub(super) fn flush_cache() {
    type Flush = unsafe extern "C" fn(*mut c_void, usize, usize);
    if let Some(&[flush, address_space]) = ADDRESSES.get() {
        // SAFETY: these are the types in `<libunwind.h>`, and the library is never closed. Any thread
        // may flush, and an empty range means all addresses.
        unsafe { transmute::<usize, Flush>(flush)(*(address_space as *const *mut c_void), 0, 0) };
    }
}
