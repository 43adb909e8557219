//! Throws a C++ exception for JIT'd code.

use super::memory::extent;

#[link(name = "kernel32")]
unsafe extern "system-unwind" {
    fn RaiseException(code: u32, flags: u32, count: u32, arguments: *const usize);
}

/// Stands in for `_CxxThrowException`. The description of the exception's type holds offsets from
/// an image base, which the runtime asks the loader for, and the loader knows no slab.
///
/// # Safety
/// As for `_CxxThrowException`: `description` is of `object`'s type, or both are 0 to throw again.
pub(crate) unsafe extern "C-unwind" fn throw_cpp_exception(object: usize, description: usize) {
    const CPP_EXCEPTION: u32 = u32::from_be_bytes(*b"\xe0msc");
    const NONCONTINUABLE: u32 = 1;
    const VERSION: usize = 0x1993_0520;
    // A DLL's reservation starts at its image base too.
    let arguments = [VERSION, object, description, extent(description).start];
    // SAFETY: the caller's promise, and the arguments come with their count.
    unsafe { RaiseException(CPP_EXCEPTION, NONCONTINUABLE, 4, arguments.as_ptr()) }
}
