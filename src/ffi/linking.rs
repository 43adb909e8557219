//! What one module needs to know or do about another: how it calls its imports, and taking in bodies.

use std::mem::ManuallyDrop;

use super::bytes::take_message;
use super::context::Module;
use super::llvm::core::*;
use super::llvm::linker::LLVMLinkModules2;
use super::llvm::prelude::*;
use super::llvm::{LLVMLinkage, LLVMVisibility};
use super::values::Global;

/// The call and invoke instructions whose callee is `global`.
fn direct_calls(global: Global<'_>) -> impl Iterator<Item = LLVMValueRef> {
    let non_null = |usage: LLVMUseRef| (!usage.is_null()).then_some(usage);
    // SAFETY: the global is live, and so are its uses and their users. Only a call is asked for its callee.
    unsafe {
        let uses = std::iter::successors(non_null(LLVMGetFirstUse(global.raw())), move |&usage| {
            non_null(LLVMGetNextUse(usage))
        });
        uses.map(|usage| LLVMGetUser(usage)).filter(move |&user| {
            (!LLVMIsACallInst(user).is_null() || !LLVMIsAInvokeInst(user).is_null())
                && LLVMGetCalledValue(user) == global.raw()
        })
    }
}

impl Global<'_> {
    /// Each way in which the module calls this with C's convention, such as `i64 (ptr, double)`. A result
    /// that is not used counts as `void`.
    pub fn call_signatures(self) -> Vec<String> {
        let (mut seen, mut signatures) = (Vec::new(), Vec::new());
        for call in direct_calls(self) {
            // SAFETY: `call` is a live call, and only arguments that it has are asked for.
            unsafe {
                let shape = (LLVMGetCalledFunctionType(call), LLVMGetFirstUse(call).is_null());
                if LLVMGetInstructionCallConv(call) != 0 || seen.contains(&shape) {
                    continue;
                }
                seen.push(shape);
                let type_of = |value| take_message(LLVMPrintTypeToString(LLVMTypeOf(value)));
                let arguments: Vec<String> = (0..LLVMGetNumArgOperands(call))
                    .map(|index| type_of(LLVMGetOperand(call, index)))
                    .collect();
                signatures.push(format!(
                    "{} ({})",
                    if shape.1 { "void".into() } else { type_of(call) },
                    arguments.join(", ")
                ));
            }
        }
        signatures
    }

    /// Whether `definition`, of the same context, can take the place of this declaration. The optimiser
    /// takes a call with another type or convention than its callee's body for undefined behaviour.
    pub fn agrees_with(self, definition: Global<'_>) -> bool {
        // SAFETY: both are live, only a function is asked for its convention, and the calls are calls.
        unsafe {
            let [declares_function, defines_function] =
                [self.raw(), definition.raw()].map(|global| !LLVMIsAFunction(global).is_null());
            if !(declares_function && defines_function) {
                return declares_function == defines_function;
            }
            let expected =
                (LLVMGlobalGetValueType(definition.raw()), LLVMGetFunctionCallConv(definition.raw()));
            LLVMGlobalGetValueType(self.raw()) == expected.0
                && direct_calls(self).all(|call| {
                    (LLVMGetCalledFunctionType(call), LLVMGetInstructionCallConv(call)) == expected
                })
        }
    }

    /// Whether this is a weak, linkonce or common definition that other modules can see.
    pub fn is_shareable(self) -> bool {
        use LLVMLinkage::*;
        // SAFETY: the global is live.
        let (linkage, visibility) = unsafe { (LLVMGetLinkage(self.raw()), LLVMGetVisibility(self.raw())) };
        visibility == LLVMVisibility::LLVMDefaultVisibility
            && matches!(
                linkage,
                LLVMLinkOnceAnyLinkage
                    | LLVMLinkOnceODRLinkage
                    | LLVMWeakAnyLinkage
                    | LLVMWeakODRLinkage
                    | LLVMCommonLinkage
            )
    }
}

impl<'c> Module<'c> {
    /// Renames each global for which `new_name` gives a name.
    pub fn rename_globals(&mut self, mut new_name: impl FnMut(&[u8]) -> Option<Vec<u8>>) {
        for global in self.globals() {
            if let Some(name) = new_name(global.name()) {
                // SAFETY: the global is live, the name comes with its length, and no old name is borrowed.
                unsafe { LLVMSetValueName2(global.raw(), name.as_ptr().cast(), name.len()) };
            }
        }
    }

    /// Takes from `other`, which is in the same context, the definitions that this module declares and
    /// all that those refer to. An error goes to the context.
    pub fn link_in(&mut self, other: Module<'c>) {
        assert_eq!(self.context.raw, other.context.raw, "modules of two contexts");
        self.contents.set(None);
        // SAFETY: both modules are live and ours to change, and LLVM frees the second.
        unsafe { LLVMLinkModules2(self.raw, ManuallyDrop::new(other).raw) };
    }
}
