//! The JITs that our users have today: the controls of tests, and the peers of benchmarks.

use std::ffi::{CStr, CString};
use std::ptr;

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::execution_engine::ExecutionEngine;
use orcjit::inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use orcjit::inkwell::llvm_sys::orc2::lljit::*;
use orcjit::inkwell::llvm_sys::orc2::*;
use orcjit::inkwell::memory_buffer::MemoryBuffer;
use orcjit::inkwell::module::Module;
use orcjit::inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};

pub fn parse<'c>(context: &'c Context, ir: &str) -> Module<'c> {
    let ir = CString::new(ir).unwrap();
    context
        .create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(ir.as_bytes_with_nul(), "ir"))
        .unwrap()
}

pub fn initialize() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| Target::initialize_native(&InitializationConfig::default()).unwrap());
}

/// inkwell's `ExecutionEngine`, which is MCJIT.
pub fn mcjit<'c>(context: &'c Context, ir: &str) -> ExecutionEngine<'c> {
    initialize();
    parse(context, ir).create_jit_execution_engine(OptimizationLevel::None).unwrap()
}

/// A target machine for the host's CPU, with the models that LLJIT picks for itself.
pub fn host_machine(level: OptimizationLevel) -> TargetMachine {
    initialize();
    let (triple, cpu, features) = (
        TargetMachine::get_default_triple(),
        TargetMachine::get_host_cpu_name(),
        TargetMachine::get_host_cpu_features(),
    );
    let target = Target::from_triple(&triple).unwrap();
    target
        .create_target_machine(
            &triple,
            &cpu.to_string(),
            &features.to_string(),
            level,
            RelocMode::PIC,
            CodeModel::Small,
        )
        .unwrap()
}

fn check(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the error is ours, and the message is copied before it is freed.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let copy = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(copy)
    }
}

/// An LLJIT as LLVM's C API gives it.
pub struct Lljit {
    raw: LLVMOrcLLJITRef,
    shared_context: LLVMOrcThreadSafeContextRef,
}

/// A module in an [`Lljit`]. It stays there unless it is removed.
pub struct Tracker(LLVMOrcResourceTrackerRef);

impl Lljit {
    pub fn new(level: OptimizationLevel) -> Self {
        let machine = std::mem::ManuallyDrop::new(host_machine(level));
        let mut raw = ptr::null_mut();
        // SAFETY: each call takes over what the one before it made.
        unsafe {
            let builder = LLVMOrcCreateLLJITBuilder();
            LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
                builder,
                LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(machine.as_mut_ptr()),
            );
            check(LLVMOrcCreateLLJIT(&mut raw, builder)).unwrap();
            Self { raw, shared_context: LLVMOrcCreateNewThreadSafeContext() }
        }
    }

    pub fn define(&self, name: &str, address: usize) {
        let name = CString::new(name).unwrap();
        let flags = LLVMJITSymbolFlags {
            GenericFlags: LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsExported as u8,
            TargetFlags: 0,
        };
        // SAFETY: the JIT is live, and takes over the name and the unit.
        unsafe {
            let symbol = LLVMJITEvaluatedSymbol { Address: address as u64, Flags: flags };
            let mut pair = LLVMOrcCSymbolMapPair {
                Name: LLVMOrcLLJITMangleAndIntern(self.raw, name.as_ptr()),
                Sym: symbol,
            };
            check(LLVMOrcJITDylibDefine(
                LLVMOrcLLJITGetMainJITDylib(self.raw),
                LLVMOrcAbsoluteSymbols(&mut pair, 1),
            ))
            .unwrap();
        }
    }

    /// Adds a module and looks `name` up, which compiles and frees the module. So its context
    /// need only be kept to this thread for this call.
    pub fn add(&self, module: Module<'_>, name: &str) -> Result<(usize, Tracker), String> {
        let (module, name, mut address) =
            (std::mem::ManuallyDrop::new(module), CString::new(name).unwrap(), 0);
        // SAFETY: the JIT is live, and takes over the module.
        unsafe {
            let tracker =
                Tracker(LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(self.raw)));
            let module = LLVMOrcCreateNewThreadSafeModule(module.as_mut_ptr(), self.shared_context);
            check(LLVMOrcLLJITAddLLVMIRModuleWithRT(self.raw, tracker.0, module))?;
            check(LLVMOrcLLJITLookup(self.raw, &mut address, name.as_ptr()))?;
            Ok((address as usize, tracker))
        }
    }

    pub fn add_ir(&self, ir: &str, name: &str) -> Result<(usize, Tracker), String> {
        self.add(parse(&Context::create(), ir), name)
    }

    pub fn remove(&self, tracker: Tracker) {
        // SAFETY: the tracker is this JIT's, and is not used again.
        unsafe {
            check(LLVMOrcResourceTrackerRemove(tracker.0)).unwrap();
            LLVMOrcReleaseResourceTracker(tracker.0);
        }
    }
}

impl Drop for Lljit {
    fn drop(&mut self) {
        // SAFETY: we own both.
        unsafe {
            let _ = check(LLVMOrcDisposeLLJIT(self.raw));
            LLVMOrcDisposeThreadSafeContext(self.shared_context);
        }
    }
}
