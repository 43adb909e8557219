//! A target machine, with the optimiser and the code generator that borrow it.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::bytes::{Bytes, Sink, checked, take_message};
use super::context::Module;
use super::llvm::core::LLVMPrintModuleToString;
use super::llvm::prelude::LLVMModuleRef;
use super::llvm::target::{LLVMCopyStringRepOfTargetData, LLVMDisposeTargetData, LLVMSetModuleDataLayout};
use super::llvm::target_machine::{
    LLVMCreateTargetDataLayout, LLVMDisposeTargetMachine, LLVMTargetMachineRef,
};

unsafe extern "C" {
    safe fn orcjit_shim_machine_new(
        triple: Bytes<'_>,
        cpu: Bytes<'_>,
        features: Bytes<'_>,
        level: u32,
        large_model: bool,
    ) -> LLVMTargetMachineRef;
    fn orcjit_shim_optimizer_new(machine: LLVMTargetMachineRef, vectorize: bool) -> NonNull<c_void>;
    fn orcjit_shim_optimizer_free(optimizer: NonNull<c_void>);
    fn orcjit_shim_optimize(
        optimizer: NonNull<c_void>,
        module: LLVMModuleRef,
        passes: Bytes<'_>,
        failure: Sink<'_>,
    ) -> bool;
    fn orcjit_shim_emitter_new(machine: LLVMTargetMachineRef, assembly: bool) -> Option<NonNull<c_void>>;
    fn orcjit_shim_keep_bfloat_subnormals(machine: LLVMTargetMachineRef, module: LLVMModuleRef);
    fn orcjit_shim_emitter_free(emitter: NonNull<c_void>);
    fn orcjit_shim_emit(emitter: NonNull<c_void>, module: LLVMModuleRef, out: Sink<'_>);
    fn orcjit_shim_emit_and_free(emitter: NonNull<c_void>, module: LLVMModuleRef, out: Sink<'_>);
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Output {
    /// An object, from a code generator that is kept for the next module.
    ObjectReusing,
    Object,
    Assembly,
    /// The IR, as the code generator would get it.
    Ir,
}

pub(crate) struct Machine {
    raw: LLVMTargetMachineRef,
    level: u32,
    optimizer: Option<NonNull<c_void>>,
    emitter: Option<NonNull<c_void>>,
}

// SAFETY: these LLVM objects have no tie to a thread, and every use takes `&mut self` or reads.
unsafe impl Send for Machine {}

impl Machine {
    /// `None` if LLVM lacks the target. `level` is 0 to 3.
    pub fn new(triple: &str, cpu: &str, features: &str, level: u32, large_model: bool) -> Option<Self> {
        let level = level.min(3);
        let raw = orcjit_shim_machine_new(
            Bytes::of(triple),
            Bytes::of(cpu),
            Bytes::of(features),
            level,
            large_model,
        );
        (!raw.is_null()).then(|| Self { raw, level, optimizer: None, emitter: None })
    }

    pub fn data_layout(&self) -> String {
        // SAFETY: the machine is live; we dispose of the layout and the string that LLVM makes.
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.raw);
            let text = take_message(LLVMCopyStringRepOfTargetData(layout));
            LLVMDisposeTargetData(layout);
            text
        }
    }

    pub fn into_inkwell(mut self) -> inkwell::targets::TargetMachine {
        self.free_borrowers();
        // SAFETY: the machine is live, and we give up our claim to it.
        unsafe { inkwell::targets::TargetMachine::new(std::mem::ManuallyDrop::new(self).raw) }
    }

    fn free_borrowers(&mut self) {
        self.reset();
        if let Some(optimizer) = self.optimizer.take() {
            // SAFETY: we owned it, and it is no longer stored.
            unsafe { orcjit_shim_optimizer_free(optimizer) }
        }
    }

    /// Runs `passes` on a valid module. With none, only checks that they parse.
    pub fn optimize(&mut self, module: Option<&mut Module<'_>>, passes: &str) -> Result<(), String> {
        let module = module.map_or(ptr::null_mut(), |module| module.raw);
        // SAFETY: the machine outlives its optimiser, and the module is null or ours to change.
        checked(|failure| unsafe {
            let optimizer =
                *self.optimizer.get_or_insert_with(|| orcjit_shim_optimizer_new(self.raw, self.level >= 2));
            orcjit_shim_optimize(optimizer, module, Bytes::of(passes), failure)
        })
    }

    /// Takes a module's non-integral address spaces out of its layout, once the optimiser is done.
    /// The code generator requires the machine's own layout: LLVM 23 refuses any other, and earlier
    /// versions assert.
    fn impose_data_layout(&self, module: &mut Module<'_>) {
        // SAFETY: the machine and the module are live, and the module copies the layout.
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.raw);
            LLVMSetModuleDataLayout(module.raw, layout);
            LLVMDisposeTargetData(layout);
        }
    }

    /// Generates code for a valid module. Errors go to its context.
    pub fn emit(&mut self, module: &mut Module<'_>, output: Output) -> Option<Vec<u8>> {
        if output != Output::Ir {
            self.impose_data_layout(module);
        }
        let mut bytes = Vec::new();
        // SAFETY: the machine outlives its emitters, and the module is ours to change.
        unsafe {
            orcjit_shim_keep_bfloat_subnormals(self.raw, module.raw);
            if output == Output::Ir {
                bytes = take_message(LLVMPrintModuleToString(module.raw)).into_bytes();
            } else if output == Output::ObjectReusing {
                self.emitter = self.emitter.or_else(|| orcjit_shim_emitter_new(self.raw, false));
                orcjit_shim_emit(self.emitter?, module.raw, Sink::append(&mut bytes));
            } else {
                let emitter = orcjit_shim_emitter_new(self.raw, output == Output::Assembly)?;
                orcjit_shim_emit_and_free(emitter, module.raw, Sink::append(&mut bytes));
            }
        }
        Some(bytes)
    }

    /// Drops the kept code generator, whose state an error may have left unclean.
    pub fn reset(&mut self) {
        if let Some(emitter) = self.emitter.take() {
            // SAFETY: we owned it, and it is no longer stored.
            unsafe { orcjit_shim_emitter_free(emitter) }
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.free_borrowers();
        // SAFETY: we own it, and nothing borrows it now.
        unsafe { LLVMDisposeTargetMachine(self.raw) }
    }
}
