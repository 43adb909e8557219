//! The rewrites of floating-point code that go around a module's passes: contraction, vector routines,
//! and inline conversions of `half` where there is no F16C.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::base::platform::Arch;
use crate::compile::job::Options;
use crate::ffi::context::Module;
use crate::ffi::machine::Optimizer;
use crate::ffi::maths::{MathsOptions, RoutineShape, VectorRoutine};

/// Whether a multiplication and an addition may fuse into one instruction, which rounds once. The modes
/// are those of clang's `-ffp-contract`. See [`JitBuilder::fp_contract`](crate::JitBuilder::fp_contract).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FpContract {
    /// Never, whatever the IR allows. `llvm.fma` stays fused, since it asks for one rounding.
    Off,
    /// Where the IR allows it, with `llvm.fmuladd` or with `contract` flags.
    #[default]
    On,
    /// Wherever a product is added or subtracted.
    Fast,
}

/// Runs `passes`, which is given a function that runs a pipeline, and does the rewrites around it.
pub(super) fn around<E>(
    optimizer: &mut Optimizer,
    module: &mut Module<'_>,
    options: &Options,
    passes: impl FnOnce(&mut Module<'_>, &mut RunPipeline<'_>) -> Result<(), E>,
) -> Result<(), E> {
    // This comes first, since the passes fold constants, and lower matrices, as the IR allows.
    match options.fp_contract {
        FpContract::Off => module.forbid_contraction(),
        FpContract::On => {}
        FpContract::Fast => module.allow_contraction(false),
    }
    let named: Vec<_> = options
        .vector_routines
        .iter()
        .map(|(family, scalar)| (family, scalar, scalar.name(), family.symbol(scalar)))
        .collect();
    let routines: Vec<_> = named
        .iter()
        .map(|(family, scalar, name, symbol)| {
            let shape = RoutineShape {
                arguments: scalar.arguments(),
                lanes: family.lanes(*scalar),
                is_double: scalar.is_double(),
                is_scalable: family.is_scalable(),
            };
            VectorRoutine::new(name, symbol, family.features, shape)
        })
        .collect();
    // A conversion is up to thirty instructions, so level 0 compiles far sooner with the helpers' calls.
    let inline_half = options.level > 0
        && Arch::of_triple(&module.triple()) == Some(Arch::X86_64)
        && module.wants_inline_half(optimizer.machine());
    let maths = MathsOptions::new(&routines, inline_half);

    let is_wanted = inline_half || !routines.is_empty();
    passes(module, &mut |module, pipeline| {
        let pipeline = if is_wanted { ahead_of_vectorizers(pipeline).into() } else { Cow::from(pipeline) };
        optimizer.run(module, &pipeline, maths)
    })?;

    if options.fp_contract == FpContract::Fast && options.level == 0 {
        module.allow_contraction(true);
    }
    if inline_half {
        module.expand_half(optimizer.machine());
    }
    if !routines.is_empty() {
        module.call_vector_routines(optimizer.machine(), maths);
    }
    Ok(())
}

pub(super) type RunPipeline<'a> = dyn FnMut(&mut Module<'_>, &str) -> Result<(), String> + 'a;

/// Puts our pass before each vectoriser that a pipeline names. LLVM's default pipelines have it already.
fn ahead_of_vectorizers(pipeline: &str) -> String {
    let insert = |pipeline: String, pass| pipeline.replace(pass, &format!("orcjit-maths,{pass}"));
    ["loop-vectorize", "slp-vectorizer"].into_iter().fold(pipeline.to_owned(), insert)
}
