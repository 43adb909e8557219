//! A Python function as a resolver of the C library.
//!
//! The library may ask or release a resolver on its own threads, and after the interpreter has shut down. A
//! ctypes callback would crash then.

use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;

use pyo3::ffi;
use pyo3::prelude::*;

/// The last three arguments of `orcjit_module_options_set_resolver`, which takes over a reference to
/// `function`. That is given a name, and returns an address or 0.
#[pyfunction]
pub fn resolver(function: Py<PyAny>) -> (usize, usize, usize) {
    (resolve as *const () as usize, Box::into_raw(Box::new(function)) as usize, release as *const () as usize)
}

/// # Safety
/// `data` came from [`resolver`] and has not been released, and `name` is a C string.
unsafe extern "C" fn resolve(data: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the caller's promise.
    let (function, name) = unsafe { (&*data.cast::<Py<PyAny>>(), CStr::from_ptr(name)) };
    let ask = |py: Python<'_>| {
        let answer = function.call1(py, (name.to_string_lossy(),)).and_then(|answer| answer.extract(py));
        answer.map_err(|error| error.write_unraisable(py, None)).ok()
    };
    with_python(ask).flatten().unwrap_or(0)
}

/// # Safety
/// `data` came from [`resolver`], and is not used again.
unsafe extern "C" fn release(data: *mut c_void) {
    // SAFETY: the caller's promise.
    let function = ManuallyDrop::new(unsafe { Box::from_raw(data.cast::<Py<PyAny>>()) });
    // Once the interpreter is shutting down, the reference is leaked.
    with_python(|_| drop(ManuallyDrop::into_inner(function)));
}

/// `None` once the interpreter has begun to shut down.
///
/// PyO3 alone would take a thread that is inside one of its calls to hold the GIL. But ctypes releases the
/// GIL unknown to it, as when one resolver adds a module that has another.
fn with_python<T>(action: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    // SAFETY: any thread may call these while the interpreter is initialised, and the state is released once.
    unsafe {
        let state = (ffi::Py_IsInitialized() != 0).then(|| ffi::PyGILState_Ensure())?;
        let result = Python::try_attach(action);
        ffi::PyGILState_Release(state);
        result
    }
}
