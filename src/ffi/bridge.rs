//! The changes to calls and functions that `ir/vectors.rs` makes.

use super::llvm::LLVMAttributeFunctionIndex;
use super::llvm::core::{LLVMGetEnumAttributeKindForName, LLVMRemoveEnumAttributeAtIndex};
use super::llvm::prelude::LLVMValueRef;
use super::values::{Call, Function};

unsafe extern "C" {
    fn orcjit_shim_bridge_call(call: LLVMValueRef, callee: LLVMValueRef);
    fn orcjit_shim_bridge_indirect_call(call: LLVMValueRef, callee: LLVMValueRef);
}

impl<'m> Call<'m> {
    /// Replaces this call with one that hands its vectors in memory to a new function, which has
    /// the CPU of `callee` and makes the original call.
    ///
    /// # Safety
    /// This is a direct call of `callee`, and not `musttail`. It is deleted, so no copy of this
    /// handle is used again.
    pub unsafe fn bridge(self, callee: Function<'m>) {
        // SAFETY: both are live, and the rest is the caller's promise.
        unsafe { orcjit_shim_bridge_call(self.raw(), callee.raw()) }
    }

    /// As [`bridge`](Self::bridge), for the times when this call's target turns out to be `callee`.
    /// The call itself stays, for all other targets.
    ///
    /// # Safety
    /// This is a call through a pointer, and not `musttail`.
    pub unsafe fn bridge_if_target_is(self, callee: Function<'m>) {
        // SAFETY: both are live, and the rest is the caller's promise.
        unsafe { orcjit_shim_bridge_indirect_call(self.raw(), callee.raw()) }
    }
}

impl Function<'_> {
    pub fn remove_always_inline(self) {
        const NAME: &str = "alwaysinline";
        // SAFETY: the function is live, and the name comes with its length.
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(NAME.as_ptr().cast(), NAME.len());
            LLVMRemoveEnumAttributeAtIndex(self.raw(), LLVMAttributeFunctionIndex, kind);
        }
    }
}
