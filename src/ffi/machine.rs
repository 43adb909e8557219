//! A target machine, with the optimiser and the code generator that use it.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use super::bytes::{Bytes, Sink, checked, take_message};
use super::context::Module;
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

/// An LLVM `TargetMachine`.
pub(crate) struct Machine {
    raw: LLVMTargetMachineRef,
}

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
        (!raw.is_null()).then(|| Self { raw })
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

    /// Takes a module's non-integral address spaces out of its layout, once the optimiser is done.
    /// The code generator requires the machine's own layout: LLVM 23 refuses any other, and earlier
    /// versions assert.
    pub fn impose_data_layout(&self, module: &mut Module<'_>) {
        // SAFETY: the machine and the module are live, and the module copies the layout.
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.raw);
            LLVMSetModuleDataLayout(module.raw, layout);
            LLVMDisposeTargetData(layout);
        }
    }

    pub fn into_inkwell(self) -> inkwell::targets::TargetMachine {
        // SAFETY: the machine is live, and we give up our claim to it.
        unsafe { inkwell::targets::TargetMachine::new(ManuallyDrop::new(self).raw) }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: we own it, and each optimiser and emitter that uses it holds us, so they are gone.
        unsafe { LLVMDisposeTargetMachine(self.raw) }
    }
}

/// LLVM's pass builder and analysis managers, which take a while to set up.
pub(crate) struct Optimizer {
    /// Made at the first use, since a job at level 0 may need none.
    raw: Option<NonNull<c_void>>,
    machine: Rc<Machine>,
    vectorize: bool,
}

impl Optimizer {
    pub fn new(machine: Rc<Machine>, vectorize: bool) -> Self {
        Self { raw: None, machine, vectorize }
    }

    /// Only parses `passes` if `module` is null.
    ///
    /// # Safety
    /// `module` is null, or valid and the caller's to change.
    unsafe fn parse_and_run(&mut self, module: LLVMModuleRef, passes: &str) -> Result<(), String> {
        // SAFETY: the caller's promise, and we hold the machine for longer than the optimiser.
        checked(|failure| unsafe {
            let raw =
                *self.raw.get_or_insert_with(|| orcjit_shim_optimizer_new(self.machine.raw, self.vectorize));
            orcjit_shim_optimize(raw, module, Bytes::of(passes), failure)
        })
    }

    /// Fails if `passes` is not a pipeline in the syntax of `opt -passes`.
    pub fn check(&mut self, passes: &str) -> Result<(), String> {
        // SAFETY: there is no module.
        unsafe { self.parse_and_run(ptr::null_mut(), passes) }
    }

    /// Runs `passes` on a valid module.
    pub fn run(&mut self, module: &mut Module<'_>, passes: &str) -> Result<(), String> {
        // SAFETY: the module is borrowed exclusively.
        unsafe { self.parse_and_run(module.raw, passes) }
    }

    /// Keeps x86's code generator from flushing subnormal `bfloat` results to zero. No pass may follow.
    pub fn keep_bfloat_subnormals(&self, module: &mut Module<'_>) {
        // SAFETY: the machine is live, and the module is borrowed exclusively.
        unsafe { orcjit_shim_keep_bfloat_subnormals(self.machine.raw, module.raw) }
    }
}

impl Drop for Optimizer {
    fn drop(&mut self) {
        if let Some(raw) = self.raw {
            // SAFETY: we own it.
            unsafe { orcjit_shim_optimizer_free(raw) }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileType {
    Object,
    Assembly,
}

/// LLVM's pipeline of code generation passes, and the buffer that it writes to.
pub(crate) struct Emitter {
    /// `None` only once it has finished.
    raw: Option<NonNull<c_void>>,
    _machine: Rc<Machine>,
}

impl Emitter {
    /// `None` if this LLVM cannot write such files for the target.
    pub fn new(machine: Rc<Machine>, file_type: FileType) -> Option<Self> {
        // SAFETY: we hold the machine for longer than the emitter.
        let raw = unsafe { orcjit_shim_emitter_new(machine.raw, file_type == FileType::Assembly) }?;
        Some(Self { raw: Some(raw), _machine: machine })
    }

    /// Generates an object for a valid module. Errors go to the module's context.
    pub fn emit(&mut self, module: &mut Module<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some(raw) = self.raw {
            // SAFETY: the emitter is live, and the module is borrowed exclusively.
            unsafe { orcjit_shim_emit(raw, module.raw, Sink::append(&mut bytes)) };
        }
        bytes
    }

    /// As [`emit`](Self::emit), for assembly too, which is only complete once the emitter is freed.
    pub fn emit_and_finish(mut self, module: &mut Module<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some(raw) = self.raw.take() {
            // SAFETY: the emitter is live and no longer stored, and the module is borrowed exclusively.
            unsafe { orcjit_shim_emit_and_free(raw, module.raw, Sink::append(&mut bytes)) };
        }
        bytes
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        if let Some(raw) = self.raw {
            // SAFETY: we own it.
            unsafe { orcjit_shim_emitter_free(raw) }
        }
    }
}
