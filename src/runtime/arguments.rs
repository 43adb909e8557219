//! The `argc` and `argv` that `main` and constructors take.

use std::ffi::{OsStr, c_char};
use std::sync::atomic::{AtomicPtr, AtomicU8};
use std::{env, ptr};

use crate::sys::sync::Once;

/// A C `argv`. A program may write to its arguments through a shared reference, so they are atomics.
pub(crate) struct Arguments {
    _strings: Vec<Vec<AtomicU8>>,
    pointers: Vec<AtomicPtr<c_char>>,
}

impl Arguments {
    pub fn new(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let terminated = |argument: &OsStr| {
            argument.as_encoded_bytes().iter().copied().chain([0]).map(AtomicU8::new).collect()
        };
        let strings: Vec<Vec<AtomicU8>> =
            arguments.into_iter().map(|argument| terminated(argument.as_ref())).collect();
        let pointers = strings
            .iter()
            .map(|string| string.as_ptr() as *mut c_char)
            .chain([ptr::null_mut()])
            .map(AtomicPtr::new)
            .collect();
        Self { _strings: strings, pointers }
    }

    pub fn of_process() -> &'static Self {
        static ARGUMENTS: Once<Arguments> = Once::new();
        ARGUMENTS.get_or_init(|| Self::new(env::args_os()))
    }

    pub fn count(&self) -> i32 {
        (self.pointers.len() - 1) as i32
    }

    pub fn vector(&self) -> *const *const c_char {
        self.pointers.as_ptr().cast()
    }
}
