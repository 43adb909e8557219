//! Changes to IR that delete or replace values, and so can leave a handle dangling.

use super::bytes::Bytes;
use super::context::Module;
use super::llvm::core::LLVMReplaceAllUsesWith;
use super::llvm::prelude::{LLVMModuleRef, LLVMValueRef};
use super::values::{Call, Function, Global, Instruction};

unsafe extern "C" {
    fn orcjit_shim_bridge_call(call: LLVMValueRef, callee: LLVMValueRef);
    fn orcjit_shim_bridge_indirect_call(call: LLVMValueRef, callee: LLVMValueRef);
    fn orcjit_shim_expand_bfloat_truncation(truncation: LLVMValueRef);
    fn orcjit_shim_has_type_checks(module: LLVMModuleRef) -> bool;
    fn orcjit_shim_lower_type_tests(module: LLVMModuleRef);
    fn orcjit_shim_lower_trampolines(module: LLVMModuleRef, helper: Bytes<'_>) -> bool;
}

impl Module<'_> {
    /// Whether the module's code acts on a type test, and so changes with
    /// [`lower_type_tests`](Self::lower_type_tests).
    pub fn has_type_checks(&self) -> bool {
        // SAFETY: the module is live and valid.
        unsafe { orcjit_shim_has_type_checks(self.raw) }
    }

    /// Makes each type test true, and each type-checked load a plain one.
    pub fn lower_type_tests(&mut self) {
        // SAFETY: the module is live and valid, and no handle into it is live.
        unsafe { orcjit_shim_lower_type_tests(self.raw) }
    }

    /// Makes trampolines plain data, for which `helper` gives a callable address. Tells whether there were any.
    pub fn lower_trampolines(&mut self, helper: &str) -> bool {
        // SAFETY: the module is live and valid, and no handle into it is live.
        unsafe { orcjit_shim_lower_trampolines(self.raw, Bytes::of(helper)) }
    }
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

impl Instruction<'_> {
    /// Replaces this instruction with integer arithmetic that gives the same result.
    ///
    /// # Safety
    /// The instruction is an `fptrunc` from `float` to `bfloat`, or between vectors of them. It is deleted,
    /// so no copy of this handle is used again.
    pub unsafe fn expand_bfloat_truncation(self) {
        // SAFETY: the instruction is live, and the rest is the caller's promise.
        unsafe { orcjit_shim_expand_bfloat_truncation(self.raw()) }
    }
}

impl<'m> Global<'m> {
    /// Makes every use of this global a use of `new`, if the two have the same type.
    ///
    /// # Safety
    /// LLVM rebuilds the constants that use this global, so no handle to a constant other than a global is
    /// used again.
    pub unsafe fn replace_uses_with(self, new: Global<'m>) {
        if self.ty() == new.ty() {
            // SAFETY: both are live and have the same type, and the rest is the caller's promise.
            unsafe { LLVMReplaceAllUsesWith(self.raw(), new.raw()) }
        }
    }
}
