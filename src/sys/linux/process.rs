//! Hooks that are glibc's own.

use std::ffi::{c_char, c_int, c_void};

unsafe extern "C" {
    fn __cxa_thread_atexit_impl(
        destructor: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
        image: *const c_void,
    ) -> c_int;
    safe fn at_quick_exit(handler: extern "C" fn()) -> c_int;
    static environ: *const *const c_char;
}

/// Runs `handler` among the destructors of this thread's C++ and Rust thread-locals.
pub(crate) fn on_thread_exit(handler: Box<dyn FnOnce()>) {
    unsafe extern "C" fn run(handler: *mut c_void) {
        // SAFETY: this is the box made below, and glibc calls each destructor once.
        unsafe { Box::from_raw(handler.cast::<Box<dyn FnOnce()>>())() }
    }
    // SAFETY: `run` takes what it is given here. Any address names the image that it is in.
    unsafe { __cxa_thread_atexit_impl(run, Box::into_raw(Box::new(handler)).cast(), run as *const c_void) };
}

pub(crate) fn on_quick_exit(handler: extern "C" fn()) {
    at_quick_exit(handler);
}

/// The `envp` that `main` and constructors take.
pub(crate) fn environment() -> *const *const c_char {
    // SAFETY: whoever changes the environment must ensure that no other thread reads it.
    unsafe { environ }
}

/// Puts `errno` back when it is dropped.
pub(crate) struct SavedErrno(c_int);

impl SavedErrno {
    pub fn new() -> Self {
        // SAFETY: the location is this thread's.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: the location is this thread's.
        unsafe { *libc::__errno_location() = self.0 }
    }
}
