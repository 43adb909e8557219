//! Throws a C++ exception for JIT'd code.

use std::ffi::c_void;

use windows_sys::Win32::System::Memory::{MEMORY_BASIC_INFORMATION, VirtualQuery};

#[link(name = "kernel32")]
unsafe extern "system-unwind" {
    fn RaiseException(code: u32, flags: u32, count: u32, arguments: *const usize);
}

/// The image base of the slab or DLL that holds `address`. Both start their reservation there.
fn image_base(address: usize) -> usize {
    let mut info = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: `info` is a place for the result, and any address may be asked about.
    unsafe { VirtualQuery(address as *const c_void, &mut info, size_of_val(&info)) };
    info.AllocationBase as usize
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
    let arguments = [VERSION, object, description, image_base(description)];
    // SAFETY: the caller's promise, and the arguments come with their count.
    unsafe { RaiseException(CPP_EXCEPTION, NONCONTINUABLE, 4, arguments.as_ptr()) }
}
