//! Hooks that are libSystem's own.

use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute;

use crate::sys::unix::library::find_in_process;
use crate::sys::unix::process::as_destructor;

unsafe extern "C" {
    fn _tlv_atexit(destructor: unsafe extern "C" fn(*mut c_void), argument: *mut c_void);
}

/// Runs `handler` among the destructors of this thread's C++ and Rust thread-locals.
pub(crate) fn on_thread_exit(handler: Box<dyn FnOnce()>) {
    let (run, argument) = as_destructor(handler);
    // SAFETY: `run` is called once, with `argument`.
    unsafe { _tlv_atexit(run, argument) };
}

/// Registers `handler` with `at_quick_exit`. An older macOS lacks that, but then it lacks `quick_exit`
/// too.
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

/// Returns false: on this OS, LLVM's function-local statics register their destructors as usual.
pub(crate) fn keep_local_statics(_in_llvm: usize) -> bool {
    false
}
