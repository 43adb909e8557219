//! Removes the properties of a global that Mach-O cannot express.

use std::ptr;

use super::context::Module;
use super::llvm::comdat::LLVMSetComdat;
use super::llvm::core::{LLVMIsAGlobalObject, LLVMSetSection};
use super::values::{Function, Global};

impl Module<'_> {
    pub fn remove_comdat(&self, global: Global<'_>) {
        // SAFETY: the global is live, and is checked to be an object: an alias has no COMDAT.
        unsafe {
            if !LLVMIsAGlobalObject(global.raw()).is_null() {
                LLVMSetComdat(global.raw(), ptr::null_mut());
            }
        }
    }

    pub fn remove_section(&self, function: Function<'_>) {
        // SAFETY: the function is live, and the name is a C string.
        unsafe { LLVMSetSection(function.raw(), c"".as_ptr()) }
    }
}
