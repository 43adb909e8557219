//! Hooks that are libSystem's own.

use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute;

use crate::sys::unix::library::find_in_process;

unsafe extern "C" {
    fn _tlv_atexit(destructor: unsafe extern "C" fn(*mut c_void), argument: *mut c_void);
}

/// Runs `handler` among the destructors of this thread's C++ and Rust thread-locals.
pub(crate) fn on_thread_exit(handler: Box<dyn FnOnce()>) {
    unsafe extern "C" fn run(handler: *mut c_void) {
        // SAFETY: this is the box made below, and dyld calls each destructor once.
        unsafe { Box::from_raw(handler.cast::<Box<dyn FnOnce()>>())() }
    }
    // SAFETY: `run` takes what it is given here.
    unsafe { _tlv_atexit(run, Box::into_raw(Box::new(handler)).cast()) };
}

/// An older macOS has neither this nor `quick_exit`.
pub(crate) fn on_quick_exit(handler: extern "C" fn()) {
    if let Some(address) = find_in_process(c"at_quick_exit") {
        // SAFETY: this is the function's type in C11.
        unsafe { transmute::<usize, unsafe extern "C" fn(extern "C" fn()) -> c_int>(address)(handler) };
    }
}

/// The `envp` that `main` and constructors take.
pub(crate) fn environment() -> *const *const c_char {
    // SAFETY: whoever changes the environment must ensure that no other thread reads it.
    unsafe { (*libc::_NSGetEnviron()).cast_const().cast() }
}

/// Puts `errno` back when it is dropped.
pub(crate) struct SavedErrno(c_int);

impl SavedErrno {
    pub fn new() -> Self {
        // SAFETY: the location is this thread's.
        Self(unsafe { *libc::__error() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: the location is this thread's.
        unsafe { *libc::__error() = self.0 }
    }
}
