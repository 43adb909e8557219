//! Decides which IR passes a module gets, and runs them.

mod bfloat;
mod maths;
mod tensor;

pub use self::maths::FpContract;
use self::maths::RunPipeline;
use super::job::Options;
use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::ffi::machine::Optimizer;
use crate::ffi::values::{AttributeIndex, AttributeKind};

/// Leaves a module that any code generator can take.
pub(super) fn run(
    optimizer: &mut Optimizer,
    module: &mut Module<'_>,
    options: &Options,
) -> Result<(), Failure> {
    maths::around(optimizer, module, options, |module, run| run_passes(module, options, run))
        .map_err(|reason| Failure { reason, function: None })?;
    bfloat::keep_subnormals(module, optimizer.machine());
    module.context.take_error().map_or(Ok(()), Err)
}

fn run_passes(module: &mut Module<'_>, options: &Options, run: &mut RunPipeline<'_>) -> Result<(), String> {
    let declares = |module: &Module<'_>, prefix: &str| {
        module.functions().any(|function| function.name().starts_with(prefix.as_bytes()))
    };

    // The code generator cannot take these, so they are lowered whatever the passes are.
    if declares(module, "llvm.matrix.") {
        run(module, "function(lower-matrix-intrinsics)")?;
    }
    match (options.passes.as_deref().map(str::trim), options.level) {
        (Some(""), _) => {}
        (Some(passes), _) => run(module, passes)?,
        (None, 0) if !has_always_inline(module) => {}
        // The rest of `default<O0>` would only walk the module.
        (None, 0) => module.rearrange(|module| run(module, "always-inline"))?,
        (None, level) => {
            // The short pipeline has only been measured on x86-64.
            let short = (level == 2 && module.triple().starts_with("x86_64")).then(|| tensor::passes(module));
            run(module, &short.flatten().unwrap_or_else(|| format!("default<O{level}>")))?;
        }
    }
    if declares(module, "llvm.coro.") {
        run(module, "coro-early,cgscc(coro-split),coro-cleanup,globaldce")?;
    }
    Ok(())
}

fn has_always_inline(module: &Module<'_>) -> bool {
    let always_inline = AttributeKind::named(c"alwaysinline");
    module.functions().any(|function| {
        function.is_used()
            && !function.is_declaration()
            && function.has_attribute(AttributeIndex::Function, always_inline)
    })
}
