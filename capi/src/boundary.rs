//! Turns C's arguments into Rust's, and Rust's results and panics into C's.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::{ptr, slice};

use crate::error::{Error, Result};

/// Runs the body of a function that can fail.
pub fn guard(body: impl FnOnce() -> Result<()>) -> *mut Error {
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    result.unwrap_or_else(|payload| Err(Error::panic(&*payload))).err().map_or(ptr::null_mut(), handle)
}

/// As `guard`, for a function with a result.
///
/// # Safety
/// `out` is null or writable.
pub unsafe fn produce<T: Default>(out: *mut T, body: impl FnOnce() -> Result<T>) -> *mut Error {
    guard(|| {
        // SAFETY: the caller's promise.
        let out = unsafe { cleared("out", out) }?;
        *out = body()?;
        Ok(())
    })
}

/// Sets a result to null or 0, which it stays if the call fails.
///
/// # Safety
/// `pointer` is null, or writable for `'a`.
pub unsafe fn cleared<'a, T: Default>(name: &str, pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: the caller's promise.
    Ok(required(name, unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() })?.write(T::default()))
}

pub fn handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// # Safety
/// `pointer` is null, or came from `handle` and is not used again.
pub unsafe fn free<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // A function with no result cannot report a panic, but the panic hook has printed it.
        // SAFETY: the caller promises that the pointer came from `handle`, and gives it up.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(pointer) })));
    }
}

pub fn required<T>(name: &str, argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| Error::argument(format!("`{name}` is null")))
}

/// # Safety
/// `pointer` is null, or a C string that lasts for `'a`.
unsafe fn c_string<'a>(name: &str, pointer: *const c_char) -> Result<&'a CStr> {
    // SAFETY: the caller's promise.
    required(name, (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }))
}

/// # Safety
/// As for `c_string`.
pub unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    let string = unsafe { c_string(name, pointer) }?;
    string.to_str().map_err(|_| Error::argument(format!("`{name}` is not UTF-8: {string:?}")))
}

/// # Safety
/// As for `c_string`.
pub unsafe fn file_path<'a>(pointer: *const c_char) -> Result<&'a Path> {
    #[cfg(unix)]
    // SAFETY: the caller's promise.
    let path: &std::ffi::OsStr =
        std::os::unix::ffi::OsStrExt::from_bytes(unsafe { c_string("path", pointer) }?.to_bytes());
    #[cfg(not(unix))]
    // SAFETY: the caller's promise.
    let path = unsafe { text("path", pointer) }?;
    Ok(Path::new(path))
}

/// # Safety
/// `pointer` is null, or holds `count` values for `'a`.
pub unsafe fn array<'a, T>(name: &str, pointer: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Error::argument(format!("`{name}` cannot have a length of {count}")));
    }
    // SAFETY: the caller's promise.
    required(name, (!pointer.is_null()).then(|| unsafe { slice::from_raw_parts(pointer, count) }))
}

/// # Safety
/// As for `c_string` and `array`.
pub unsafe fn input<'a>(name: *const c_char, data: *const u8, size: usize) -> Result<orcjit::Input<'a>> {
    // SAFETY: the caller's promise.
    unsafe { Ok(orcjit::Input::bytes(text("name", name)?, array("data", data, size)?)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let mut out = 7_u64;
        // SAFETY: `out` is writable, and the error is freed after its last use.
        unsafe {
            let error = produce(&mut out, || panic!("lost {}", std::hint::black_box("it")));
            assert_eq!((orcjit_error_kind(error), out), (ORCJIT_ERROR_INTERNAL, 0));
            assert_eq!(CStr::from_ptr(orcjit_error_message(error)), c"a bug in orcjit: lost it");
            orcjit_error_free(error);
        }
    }

    #[test]
    fn a_panic_in_a_drop_stays_inside() {
        struct Panics<'a>(&'a mut bool);
        impl Drop for Panics<'_> {
            fn drop(&mut self) {
                *self.0 = true;
                panic!("in drop");
            }
        }
        let mut dropped = false;
        // SAFETY: the handle is fresh.
        unsafe { free(handle(Panics(&mut dropped))) };
        assert!(dropped);
    }
}
