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
    LLVMCreateTargetDataLayout, LLVMDisposeTargetMachine, LLVMGetTargetMachineFeatureString,
    LLVMSetTargetMachineGlobalISel, LLVMTargetMachineRef,
};
use super::maths::MathsOptions;
use super::target::RegisteredTarget;

/// Mirrored in `shim/codegen/codegen.cpp`.
#[repr(C)]
struct MachineOptions {
    level: u32,
    large_code_model: bool,
    emulated_tls: bool,
    use_init_array: bool,
    always_emit_dwarf_unwind: bool,
}

const _: () = assert!(size_of::<MachineOptions>() == 8);

unsafe extern "C" {
    safe fn orcjit_shim_machine_new(
        target: RegisteredTarget,
        triple: Bytes<'_>,
        cpu: Bytes<'_>,
        features: Bytes<'_>,
        options: &MachineOptions,
    ) -> LLVMTargetMachineRef;
    fn orcjit_shim_optimizer_new(machine: LLVMTargetMachineRef, vectorize: bool) -> NonNull<c_void>;
    fn orcjit_shim_optimizer_free(optimizer: NonNull<c_void>);
    fn orcjit_shim_optimize(
        optimizer: NonNull<c_void>,
        module: LLVMModuleRef,
        passes: Bytes<'_>,
        maths: &MathsOptions<'_>,
        failure: Sink<'_>,
    ) -> bool;
    fn orcjit_shim_emitter_new(machine: LLVMTargetMachineRef, assembly: bool) -> Option<NonNull<c_void>>;
    fn orcjit_shim_emitter_free(emitter: NonNull<c_void>);
    fn orcjit_shim_emit(emitter: NonNull<c_void>, module: LLVMModuleRef, out: Sink<'_>);
    fn orcjit_shim_emit_and_free(emitter: NonNull<c_void>, module: LLVMModuleRef, out: Sink<'_>);
}

/// An LLVM `TargetMachine`.
pub(crate) struct Machine {
    pub(super) raw: LLVMTargetMachineRef,
}

impl Machine {
    /// Returns `None` if LLVM lacks the target. `level` is the optimisation level, from 0 to 3.
    pub fn new(triple: &str, cpu: &str, features: &str, level: u32, large_model: bool) -> Option<Self> {
        let options = MachineOptions {
            level: level.min(3),
            large_code_model: large_model,
            // Native thread-locals need the dynamic loader, which does not know our code.
            emulated_tls: true,
            // ELF's constructors go in `.init_array`, as clang's do, and not in the older `.ctors`.
            use_init_array: true,
            // For Mach-O, LLVM would leave out the DWARF of a function that has a compact unwind record.
            always_emit_dwarf_unwind: true,
        };
        let target = RegisteredTarget::of(triple)?;
        let raw =
            orcjit_shim_machine_new(target, Bytes::of(triple), Bytes::of(cpu), Bytes::of(features), &options);
        let machine = Self { raw: NonNull::new(raw)?.as_ptr() };
        // GlobalISel is AArch64's default at level 0, and never finishes on some small vectors, such as
        // `<3 x i8>`. Its legalizer has had several such cycles, for example
        // https://github.com/llvm/llvm-project/issues/81244. This can go when no supported LLVM has one.
        // SAFETY: the machine is live, and nothing else uses it yet.
        unsafe { LLVMSetTargetMachineGlobalISel(machine.raw, 0) };
        Some(machine)
    }

    /// The features of a function that has no `target-features` attribute.
    pub fn features(&self) -> String {
        // SAFETY: the machine is live, and LLVM returns a string for us to dispose of.
        unsafe { take_message(LLVMGetTargetMachineFeatureString(self.raw)) }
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
        // SAFETY: we own the machine. Each optimiser and emitter that uses it holds an `Rc` of it, so none
        // is left.
        unsafe { LLVMDisposeTargetMachine(self.raw) }
    }
}

/// LLVM's pass builder and analysis managers, which take a while to set up.
pub(crate) struct Optimizer {
    /// The shim's optimiser is created on first use, since a job at level 0 may need none.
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
    unsafe fn parse_and_run(
        &mut self,
        module: LLVMModuleRef,
        passes: &str,
        maths: MathsOptions<'_>,
    ) -> Result<(), String> {
        // SAFETY: the caller's promise, and we hold the machine for longer than the optimiser.
        checked(|failure| unsafe {
            let raw =
                *self.raw.get_or_insert_with(|| orcjit_shim_optimizer_new(self.machine.raw, self.vectorize));
            orcjit_shim_optimize(raw, module, Bytes::of(passes), &maths, failure)
        })
    }

    /// Fails if `passes` is not a pipeline in the syntax of `opt -passes`.
    pub fn check(&mut self, passes: &str) -> Result<(), String> {
        // SAFETY: there is no module.
        unsafe { self.parse_and_run(ptr::null_mut(), passes, MathsOptions::NONE) }
    }

    /// Runs `passes` on a valid module.
    pub fn run(
        &mut self,
        module: &mut Module<'_>,
        passes: &str,
        maths: MathsOptions<'_>,
    ) -> Result<(), String> {
        module.contents.set(None);
        // SAFETY: the module is borrowed exclusively.
        unsafe { self.parse_and_run(module.raw, passes, maths) }
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }
}

impl Drop for Optimizer {
    fn drop(&mut self) {
        if let Some(raw) = self.raw {
            // SAFETY: we own the optimiser, and its machine is dropped after this.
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
    /// This is `None` only after `emit_and_finish` has freed the emitter.
    raw: Option<NonNull<c_void>>,
    _machine: Rc<Machine>,
}

impl Emitter {
    /// Returns `None` if this LLVM cannot write such files for the target.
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
            // SAFETY: we own the emitter, and its machine is dropped after this.
            unsafe { orcjit_shim_emitter_free(raw) }
        }
    }
}
