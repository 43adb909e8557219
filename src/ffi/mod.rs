//! Wrappers that own the pointers of the shim and of llvm-sys. No other folder calls either, or names their
//! types.

mod bytes;
mod coff;
pub(crate) mod context;
pub(crate) mod debugger;
pub(crate) mod decoded;
mod enums;
pub(crate) mod excerpt;
pub(crate) mod fatal;
mod linking;
pub(crate) mod machine;
mod macho;
pub(crate) mod maths;
pub(crate) mod metadata;
pub(crate) mod partition;
pub(crate) mod reader;
mod rewrite;
pub(crate) mod session;
pub(crate) mod survey;
pub(crate) mod target;
mod tiers;
pub(crate) mod unchecked;
pub(crate) mod values;
pub(crate) mod x18;

use inkwell::llvm_sys as llvm;

/// Prepares the process for work in LLVM. This must be called before any such work.
pub(crate) fn initialize() {
    crate::sys::sync::watch_exit(llvm::core::LLVMGetVersion as *const () as usize);
}

/// The version of the LLVM that is loaded.
pub(crate) fn llvm_version() -> [u32; 3] {
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: the three pointers are to live integers.
    unsafe { llvm::core::LLVMGetVersion(&mut major, &mut minor, &mut patch) };
    [major, minor, patch]
}
