//! Bytes that are handed to C.

use std::ptr;

use crate::boundary::free;

/// An object, or assembly.
pub struct Buffer(Vec<u8>);

impl Buffer {
    pub fn new(mut bytes: Vec<u8>) -> Self {
        bytes.push(0);
        Self(bytes)
    }
}

/// The bytes, followed by a NUL. They last as long as the buffer. Null for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_buffer_data(buffer: *const Buffer) -> *const u8 {
    // SAFETY: the header's rules.
    unsafe { buffer.as_ref() }.map_or(ptr::null(), |buffer| buffer.0.as_ptr())
}

/// The number of bytes, without the NUL. 0 for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_buffer_size(buffer: *const Buffer) -> usize {
    // SAFETY: the header's rules.
    unsafe { buffer.as_ref() }.map_or(0, |buffer| buffer.0.len() - 1)
}

/// Frees a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_buffer_free(buffer: *mut Buffer) {
    // SAFETY: the header's rules.
    unsafe { free(buffer) }
}
