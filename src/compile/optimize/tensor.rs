//! A short pipeline for tensor kernels.
//!
//! Their loops have constant bounds and their buffers do not overlap, so most of LLVM's pipeline
//! has nothing to do. On other code this one is up to twice as slow at run time, for want of GVN,
//! unswitching and partial unrolling, so that keeps LLVM's.

use std::collections::{HashMap, HashSet};

use crate::ffi::context::Module;
use crate::ffi::values::{AttributeIndex, AttributeKind, Function, Instruction, Opcode, Value};

const DEEPEST_GUARD: u32 = 4;
/// In instructions.
const SMALL_REDUCTION: usize = 64;

/// `None` unless the module has only kernels.
pub(super) fn passes(module: &Module<'_>) -> Option<String> {
    let mut all_short = true;
    for function in module.functions().filter(|function| !function.is_intrinsic()) {
        all_short &= is_short_kernel(function)?;
    }
    // Unrolling in part takes a third of the time, and only pays where a short loop is all.
    let partial = if all_short { "partial" } else { "no-partial" };
    // Reassociating before LICM, and combining between the two vectorisers, are each worth up to 2×
    // on convolutions. Only the last SROA can put a row of accumulators in vector registers.
    module.variables().next().is_none().then(|| {
        format!(
            "function(\
             lower-expect,sroa<modify-cfg>,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
             reassociate,loop-mssa(licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>),\
             loop(loop-idiom,loop-deletion,loop-unroll-full),sroa<modify-cfg>,early-cse<memssa>,simplifycfg,\
             inject-tli-mappings,loop-vectorize,instcombine<no-verify-fixpoint>,simplifycfg<no-keep-loops>,\
             slp-vectorizer,vector-combine,loop-unroll<O3;no-runtime;{partial}>,sroa<preserve-cfg>,\
             instcombine<no-verify-fixpoint>,loop-mssa(licm<allowspeculation>),simplifycfg)"
        )
    })
}

/// `None` unless this is a kernel. A short one is one loop, or a small reduction in two.
fn is_short_kernel(function: Function<'_>) -> Option<bool> {
    let no_alias = AttributeKind::named(c"noalias");
    let parameters = function.value_type().parts().into_iter().skip(1);
    if function.is_declaration()
        || function.is_local()
        || function.is_used()
        || (0..).zip(parameters).any(|(index, ty)| {
            ty.is_pointer() && !function.has_attribute(AttributeIndex::Parameter(index), no_alias)
        })
    {
        return None;
    }
    let all = || function.blocks().flat_map(|block| block.instructions());
    let body = Body(all().map(|instruction| (*instruction, instruction)).collect());
    let (mut read, mut written) = (HashSet::new(), HashSet::new());
    for instruction in all() {
        match instruction.opcode() {
            Opcode::Load => {
                read.extend(instruction.operands().last().and_then(|pointer| body.buffer(pointer)))
            }
            Opcode::Store => {
                written.extend(instruction.operands().last().and_then(|pointer| body.buffer(pointer)))
            }
            Opcode::Call
                if instruction.as_call().is_some_and(|call| call.callee().as_function().is_some()) => {}
            Opcode::Call | Opcode::Invoke | Opcode::Switch | Opcode::IndirectBr | Opcode::Unreachable => {
                return None;
            }
            _ => {}
        }
    }
    let terminators = function.blocks().filter_map(|block| block.instructions().last());
    let conditions: Vec<_> = terminators
        .flat_map(|branch| branch.operands())
        .filter(|operand| operand.ty().integer_width() == 1)
        .collect();
    // With a buffer that is both, one iteration may depend on another.
    (read.is_disjoint(&written)
        && conditions.iter().all(|&condition| body.is_fixed(condition, DEEPEST_GUARD)))
    .then_some(conditions.len() <= 1 || conditions.len() == 2 && body.0.len() <= SMALL_REDUCTION)
}

struct Body<'m>(HashMap<Value<'m>, Instruction<'m>>);

impl<'m> Body<'m> {
    fn made_by(&self, value: Value<'m>, opcode: Opcode) -> Option<Instruction<'m>> {
        self.0.get(&value).copied().filter(|instruction| instruction.opcode() == opcode)
    }

    /// What a pointer points into, unless that is a local accumulator.
    fn buffer(&self, pointer: Value<'m>) -> Option<Value<'m>> {
        const LONGEST_CHAIN: usize = 8;
        let base = |&value: &Value<'m>| {
            self.made_by(value, Opcode::GetElementPtr)
                .or(self.made_by(value, Opcode::BitCast))?
                .operands()
                .next()
        };
        std::iter::successors(Some(pointer), base)
            .take(LONGEST_CHAIN)
            .last()
            .filter(|&base| self.made_by(base, Opcode::Alloca).is_none())
    }

    /// Whether a condition only compares counters with constants, as a loop's does, or the guard of a
    /// load from a padded tensor.
    fn is_fixed(&self, condition: Value<'m>, depth: u32) -> bool {
        match self.made_by(condition, Opcode::And).or(self.made_by(condition, Opcode::Or)) {
            Some(both) => depth > 0 && both.operands().all(|part| self.is_fixed(part, depth - 1)),
            None => self.is_counted(condition),
        }
    }

    fn is_counted(&self, condition: Value<'m>) -> bool {
        let variable_of = |value, opcode| match self.made_by(value, opcode)?.operands().collect::<Vec<_>>()[..]
        {
            [variable, constant] | [constant, variable] if constant.is_constant() => Some(variable),
            _ => None,
        };
        variable_of(condition, Opcode::ICmp).is_some_and(|counter| {
            self.made_by(variable_of(counter, Opcode::Add).unwrap_or(counter), Opcode::Phi).is_some()
        })
    }
}
