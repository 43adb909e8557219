//! Keeps `exit` from destroying the function-local statics that LLVM makes while it works for us.
//!
//! A function-local static registers its destructor with `__cxa_atexit` at its first use, in the middle
//! of some compile. `exit` would run that destructor before any handler of ours, under a thread that is
//! still compiling or before a handler of the host's that compiles. So the GOT entry through which LLVM's
//! image calls `__cxa_atexit` is pointed at a filter. Calls from outside our work in LLVM pass through
//! unchanged.

use std::ffi::{CStr, c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::loader;
use super::shared_object::SharedObject;
use crate::sys::sync;

const NAME: &CStr = c"__cxa_atexit";

type Register = unsafe extern "C" fn(usize, usize, usize) -> c_int;

/// The address of the C library's own `__cxa_atexit`.
static REAL: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// As for `__cxa_atexit`.
unsafe extern "C" fn filter(destructor: usize, object: usize, image: usize) -> c_int {
    if sync::is_in_llvm() {
        return 0;
    }
    // SAFETY: `REAL` was set before any GOT entry led here, and the arguments are the caller's.
    unsafe { transmute::<usize, Register>(REAL.load(Acquire))(destructor, object, image) }
}

/// Installs the filter in the image that holds the address `in_llvm`, and says whether that worked.
pub(crate) fn keep_local_statics(in_llvm: usize) -> bool {
    let filter = filter as Register as usize;
    // SAFETY: the first image is this one, and the second is linked to it. `RTLD_NOLOAD` runs no code,
    // and `filter` has the type of `__cxa_atexit`.
    let install = || unsafe {
        let (ours, llvms) = (SharedObject::holding(filter)?, SharedObject::holding(in_llvm)?);
        let real = Some(libc::dlsym(libc::RTLD_DEFAULT, NAME.as_ptr()) as usize).filter(|&real| real != 0)?;
        REAL.store(real, Release);
        let mut info = std::mem::zeroed();
        if ours.base != llvms.base && libc::dladdr(filter as *const c_void, &mut info) != 0 {
            // LLVM's image will point into this one, which must then never be unloaded.
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
            libc::dlerror();
        }
        let entries =
            Vec::from_iter(llvms.bound_words().filter(|word| word.is_in_got && word.symbol == NAME));
        Some(!entries.is_empty() && entries.into_iter().all(|entry| llvms.redirect(entry.address, filter)))
    };
    loader::call(install).flatten().unwrap_or(false)
}
