//! The shim's rewrites of floating-point code: vector routines, inline `half` and contraction.

use std::marker::PhantomData;

use super::bytes::Bytes;
use super::context::Module;
use super::llvm::prelude::LLVMModuleRef;
use super::llvm::target_machine::LLVMTargetMachineRef;
use super::machine::Machine;

/// A vector version of one of libm's functions. Mirrored in `shim/codegen/maths.h`.
#[repr(C)]
pub(crate) struct VectorRoutine<'a> {
    scalar: Bytes<'a>,
    symbol: Bytes<'a>,
    features: Bytes<'a>,
    shape: RoutineShape,
}

/// The type of a [`VectorRoutine`].
#[repr(C)]
pub(crate) struct RoutineShape {
    pub arguments: u32,
    pub lanes: u32,
    pub is_double: bool,
    /// Whether it takes SVE's vectors, of a multiple of `lanes`, and then a mask.
    pub is_scalable: bool,
}

impl<'a> VectorRoutine<'a> {
    /// `symbol` computes `scalar`, such as `expf`, for each lane. Its caller needs `features`, such as
    /// `+avx2,+fma`, all of which LLVM must know for the module's target.
    pub fn new(scalar: &'a str, symbol: &'a str, features: &'a str, shape: RoutineShape) -> Self {
        Self { scalar: Bytes::of(scalar), symbol: Bytes::of(symbol), features: Bytes::of(features), shape }
    }
}

/// What the pass `orcjit-maths` does. LLVM's default pipelines include that pass. Mirrored in
/// `shim/codegen/maths.h`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct MathsOptions<'a> {
    routines: *const VectorRoutine<'a>,
    count: usize,
    inline_half: bool,
    borrow: PhantomData<&'a [VectorRoutine<'a>]>,
}

const _: () = assert!(size_of::<VectorRoutine<'_>>() == 64 && size_of::<MathsOptions<'_>>() == 24);

impl<'a> MathsOptions<'a> {
    pub const NONE: Self = Self::new(&[], false);

    /// Of the `routines` for one function and width, a caller gets the first that it has the features for.
    /// With `inline_half`, the passes must be followed by [`Module::expand_half`].
    pub const fn new(routines: &'a [VectorRoutine<'a>], inline_half: bool) -> Self {
        Self { routines: routines.as_ptr(), count: routines.len(), inline_half, borrow: PhantomData }
    }
}

unsafe extern "C" {
    fn orcjit_shim_call_vector_routines(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        options: &MathsOptions<'_>,
    );
    fn orcjit_shim_wants_inline_half(machine: LLVMTargetMachineRef, module: LLVMModuleRef) -> bool;
    fn orcjit_shim_expand_half(machine: LLVMTargetMachineRef, module: LLVMModuleRef);
    fn orcjit_shim_forbid_contraction(module: LLVMModuleRef);
    fn orcjit_shim_allow_contraction(module: LLVMModuleRef, unoptimized: bool);
}

impl Module<'_> {
    /// Replaces intrinsics on vectors, such as `llvm.exp.v8f32`, with calls of the routines.
    pub fn call_vector_routines(&mut self, machine: &Machine, options: MathsOptions<'_>) {
        self.contents.set(None);
        // SAFETY: the machine is live, the options borrow their routines, and the module is borrowed exclusively.
        unsafe { orcjit_shim_call_vector_routines(machine.raw, self.raw, &options) }
    }

    /// Whether a module for x86-64 has a function to be optimised for a CPU without F16C.
    pub fn wants_inline_half(&self, machine: &Machine) -> bool {
        // SAFETY: both are live, and the module is only read.
        unsafe { orcjit_shim_wants_inline_half(machine.raw, self.raw) }
    }

    /// Writes out the conversions to and from `half` in such functions.
    pub fn expand_half(&mut self, machine: &Machine) {
        self.contents.set(None);
        // SAFETY: the machine is live, and the module is borrowed exclusively.
        unsafe { orcjit_shim_expand_half(machine.raw, self.raw) }
    }

    /// Splits each `llvm.fmuladd`, and clears the `contract` flags.
    pub fn forbid_contraction(&mut self) {
        self.contents.set(None);
        // SAFETY: the module is borrowed exclusively.
        unsafe { orcjit_shim_forbid_contraction(self.raw) }
    }

    /// Lets every multiplication fuse with an addition. `unoptimized` is for the code generator's level 0.
    pub fn allow_contraction(&mut self, unoptimized: bool) {
        self.contents.set(None);
        // SAFETY: the module is borrowed exclusively.
        unsafe { orcjit_shim_allow_contraction(self.raw, unoptimized) }
    }
}
