//! How bytes cross between Rust and the shim. Mirrored in `shim/bytes.h`.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::slice;

use super::llvm::core::LLVMDisposeMessage;

unsafe extern "C" {
    safe fn orcjit_shim_out_of_memory() -> !;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a> {
    data: *const u8,
    size: usize,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    pub fn of(bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = bytes.as_ref();
        Self { data: bytes.as_ptr(), size: bytes.len(), borrow: PhantomData }
    }

    pub fn get(self) -> &'a [u8] {
        // SAFETY: `of` borrowed the bytes for `'a`, or the shim passed them to a callback, which cannot
        // keep them past its return, or returned them from a context that outlives `'a`.
        unsafe { borrowed(self.data.cast(), self.size) }
    }
}

/// A closure that the shim calls with bytes. A panic in it aborts rather than unwind into C++.
#[repr(C)]
pub(super) struct Sink<'a> {
    context: *mut c_void,
    call: unsafe extern "C" fn(*mut c_void, Bytes<'_>),
    borrow: PhantomData<&'a mut ()>,
}

const _: () = assert!(size_of::<Bytes>() == 16 && size_of::<Sink>() == 16);

impl<'a> Sink<'a> {
    pub fn each<F: FnMut(&[u8])>(closure: &'a mut F) -> Self {
        unsafe extern "C" fn call<F: FnMut(&[u8])>(context: *mut c_void, bytes: Bytes<'_>) {
            // SAFETY: `context` is the closure, which the sink borrows exclusively.
            unsafe { (*context.cast::<F>())(bytes.get()) }
        }
        Self { context: (closure as *mut F).cast(), call: call::<F>, borrow: PhantomData }
    }

    pub fn append(buffer: &'a mut Vec<u8>) -> Self {
        unsafe extern "C" fn call(context: *mut c_void, bytes: Bytes<'_>) {
            // SAFETY: `context` is the buffer, which the sink borrows exclusively.
            let buffer = unsafe { &mut *context.cast::<Vec<u8>>() };
            // An object can be large enough for this to fail. On a compile worker, that is contained like a
            // fatal error of LLVM's.
            if buffer.try_reserve(bytes.get().len()).is_err() {
                orcjit_shim_out_of_memory()
            }
            buffer.extend_from_slice(bytes.get());
        }
        Self { context: (buffer as *mut Vec<u8>).cast(), call, borrow: PhantomData }
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Runs a shim call that returns false after writing a reason to its sink.
pub(super) fn checked(call: impl FnOnce(Sink<'_>) -> bool) -> Result<(), String> {
    let mut reason = Vec::new();
    if call(Sink::append(&mut reason)) { Ok(()) } else { Err(text(&reason)) }
}

/// # Safety
/// Unless `size` is 0, `data` points to `size` bytes that stay unchanged for `'a`.
pub(super) unsafe fn borrowed<'a>(data: *const c_char, size: usize) -> &'a [u8] {
    // SAFETY: the caller's promise. An empty string may have a null pointer, so it gets no slice of its
    // own.
    if size == 0 { &[] } else { unsafe { slice::from_raw_parts(data.cast(), size) } }
}

/// # Safety
/// `message` is a C string that LLVM gave the caller to dispose of.
pub(super) unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller's promise; the text is copied before it is freed.
    unsafe {
        let copy = text(CStr::from_ptr(message).to_bytes());
        LLVMDisposeMessage(message);
        copy
    }
}
