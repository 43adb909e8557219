//! Hooks that are glibc's own.

use std::ffi::{c_char, c_int, c_void};

use crate::sys::unix::process::as_destructor;

unsafe extern "C" {
    fn __cxa_thread_atexit_impl(
        destructor: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
        image: *const c_void,
    ) -> c_int;
    safe fn at_quick_exit(handler: extern "C" fn()) -> c_int;
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    static environ: *const *const c_char;
}

/// Runs `handler` among the destructors of this thread's C++ and Rust thread-locals.
pub(crate) fn on_thread_exit(handler: Box<dyn FnOnce()>) {
    let (run, argument) = as_destructor(handler);
    // SAFETY: `run` is called once, with `argument`. Any address names the image that it is in.
    unsafe { __cxa_thread_atexit_impl(run, argument, run as *const c_void) };
}

pub(crate) fn on_quick_exit(handler: extern "C" fn()) {
    at_quick_exit(handler);
}

/// `handler` gets the status that `exit` was called with, and null.
pub(crate) fn on_exit_status(handler: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: the handler is a safe function, and libc only passes the argument on.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

/// The `envp` that `main` and constructors take.
pub(crate) fn environment() -> *const *const c_char {
    // SAFETY: whoever changes the environment must ensure that no other thread reads it.
    unsafe { environ }
}
