//! Keeps x86's code generator from flushing subnormal `bfloat` results to zero.
//!
//! With AVX512-BF16 or AVX-NE-CONVERT, LLVM rounds to `bfloat` with `vcvtneps2bf16`, which flushes
//! subnormals whether or not the IR allows that: <https://github.com/llvm/llvm-project/issues/138424>.
//! This can go when every supported LLVM respects the denormal mode, as
//! <https://github.com/llvm/llvm-project/pull/221052> proposes.

use crate::base::platform::Arch;
use crate::ffi::context::Module;
use crate::ffi::machine::Machine;
use crate::ffi::values::{Call, Function, Instruction, Opcode, TypeKind};

/// This must follow the last IR pass, which could make new conversions.
pub(super) fn keep_subnormals(module: &mut Module<'_>, machine: &Machine) {
    if Arch::of_triple(&module.triple()) != Some(Arch::X86_64) || !module.contents().has_bfloat {
        return;
    }
    for function in module.functions() {
        let results = instructions(function).filter(|result| result.ty().scalar().kind() == TypeKind::BFloat);
        let (truncations, others): (Vec<_>, Vec<_>) = results.partition(|&result| truncates_float(result));
        for truncation in truncations {
            // SAFETY: the instruction truncates `float` to `bfloat`, and this is its only handle, since
            // the module is borrowed exclusively.
            unsafe { truncation.expand_bfloat_truncation() };
        }
        // Other rounding only appears during instruction selection, so the features must go instead.
        let mut calls = instructions(function).filter_map(Instruction::as_call);
        if others.into_iter().any(may_round) && !calls.any(may_need_the_features) {
            let own = function.attribute("target-features").map(String::from_utf8_lossy);
            let features = own.unwrap_or_else(|| machine.features().into());
            function.set_attribute("target-features", &format!("{features},-avx512bf16,-avxneconvert"));
        }
    }
}

fn instructions(function: Function<'_>) -> impl Iterator<Item = Instruction<'_>> {
    function.blocks().flat_map(|block| block.instructions())
}

fn truncates_float(instruction: Instruction<'_>) -> bool {
    instruction.opcode() == Opcode::FPTrunc
        && instruction.operands().all(|source| source.ty().scalar().kind() == TypeKind::Float)
}

fn may_round(instruction: Instruction<'_>) -> bool {
    use Opcode::{FAdd, FDiv, FMul, FPTrunc, FRem, FSub, SIToFP, UIToFP};
    matches!(instruction.opcode(), FAdd | FSub | FMul | FDiv | FRem | FPTrunc | SIToFP | UIToFP)
        || instruction.as_call().is_some()
}

fn may_need_the_features(call: Call<'_>) -> bool {
    call.callee().is_inline_assembly() || call.callee().name().starts_with(b"llvm.x86.")
}
