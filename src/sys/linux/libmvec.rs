//! glibc's library of vector maths, which is loaded when it is first needed and is then kept.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::loader;
use crate::sys::sync::assert_nothing_held;

fn handle() -> Option<NonNull<c_void>> {
    static HANDLE: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    /// Its address stands for a system without the library.
    static ABSENT: u8 = 0;
    let absent = (&raw const ABSENT).cast_mut().cast();
    // The loader cannot be called under a lock. Threads that race here get the same handle.
    if HANDLE.load(Acquire).is_null() {
        // SAFETY: the name is a C string, and the library is a part of the C library.
        let open = || unsafe { libc::dlopen(c"libmvec.so.1".as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        HANDLE.store(NonNull::new(loader::call(open)?).map_or(absent, NonNull::as_ptr), Release);
    }
    NonNull::new(HANDLE.load(Acquire)).filter(|handle| handle.as_ptr() != absent)
}

/// Finds a routine of the system's vector maths that the process may not have loaded, such as `_ZGVdN8v_expf`.
pub(crate) fn find_vector_routine(name: &CStr) -> Option<usize> {
    // C++'s guard variables also start with `_ZGV`, but no instruction set and mask follow.
    let [b'_', b'Z', b'G', b'V', b'a'..=b'z', b'N' | b'M', ..] = name.to_bytes() else { return None };
    assert_nothing_held();
    // SAFETY: the handle is never closed, and the name is a C string.
    NonNull::new(unsafe { libc::dlsym(handle()?.as_ptr(), name.as_ptr()) })
        .map(|address| address.as_ptr() as usize)
}
