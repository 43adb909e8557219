//! Which passes a module gets.

use super::{Settings, tensor};
use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::ffi::machine::{Machine, Output};
use crate::ffi::metadata::Metadata;
use crate::ffi::values::{Flag, Place};

pub(super) fn generate(
    machine: &mut Machine,
    module: &mut Module<'_>,
    settings: &Settings,
    output: Output,
) -> Result<Vec<u8>, Failure> {
    let general = |reason| Failure { reason, function: None };
    let declares = |module: &Module<'_>, prefix: &str| {
        module.functions().any(|function| function.name().starts_with(prefix.as_bytes()))
    };
    let mut run =
        |module: &mut Module<'_>, passes: &str| machine.optimize(Some(module), passes).map_err(general);

    // The code generator cannot take these, so they are lowered whatever the passes are.
    if declares(module, "llvm.matrix.") {
        run(module, "function(lower-matrix-intrinsics)")?;
    }
    match (settings.passes.as_deref().map(str::trim), settings.level) {
        (Some(""), _) => {}
        (Some(passes), _) => run(module, passes)?,
        (None, 0) if !has_always_inline(module) => {}
        (None, level) => {
            // The short pipeline has only been measured on x86-64.
            let short = (level == 2 && module.triple().starts_with("x86_64")).then(|| tensor::passes(module));
            run(module, &short.flatten().unwrap_or_else(|| format!("default<O{level}>")))?;
        }
    }
    if declares(module, "llvm.coro.") {
        run(module, "coro-early,cgscc(coro-split),coro-cleanup,globaldce")?;
    }
    if let Some(failure) = module.context.take_error() {
        return Err(failure);
    }

    let reuse = output == Output::Object && !settings.debug_info && is_plain(module);
    let code = machine.emit(module, if reuse { Output::ObjectReusing } else { output });
    if let Some(failure) = module.context.take_error() {
        machine.reset();
        return Err(failure);
    }
    code.ok_or_else(|| general("this LLVM cannot write the target's objects".into()))
}

fn has_always_inline(module: &Module<'_>) -> bool {
    let always_inline = Flag::named(c"alwaysinline");
    module.functions().any(|function| {
        function.is_used() && !function.is_declaration() && function.has_flag(Place::Function, always_inline)
    })
}

/// Whether all of a module's flags are known to leave nothing in the code generator. Those for
/// AArch64's branch protection do: LLVM writes build attributes for them, keeps a pointer to that
/// section, and crashes on it in the next module.
fn has_only_plain_flags(module: &Module<'_>) -> bool {
    const PLAIN: [&[u8]; 10] = [
        b"Debug Info Version",
        b"Dwarf Version",
        b"MaxTLSAlign",
        b"PIC Level",
        b"PIE Level",
        b"RtLibUseGOT",
        b"SDK Version",
        b"frame-pointer",
        b"uwtable",
        b"wchar_size",
    ];
    let is_plain = |flag: Metadata<'_>| matches!(flag.operands()[..], [_, Metadata::Text(key), _] if PLAIN.contains(&key));
    module.named_metadata(c"llvm.module.flags").into_iter().all(is_plain)
}

/// Whether a module leaves nothing behind in the code generator. LLVM does not expect that to be
/// reused, and assembly, debug info, stack maps and exception tables all leave state in it.
fn is_plain(module: &Module<'_>) -> bool {
    !module.has_assembly()
        && has_only_plain_flags(module)
        && module.functions().all(|function| {
            let mut calls = function
                .blocks()
                .flat_map(|block| block.instructions())
                .filter_map(|instruction| instruction.as_call());
            let has_stack_map = [&b"llvm.experimental.stackmap"[..], b"llvm.experimental.patchpoint"]
                .iter()
                .any(|name| function.name().starts_with(name));
            !function.has_personality()
                && !function.has_collector()
                && !has_stack_map
                && !calls.any(|call| call.callee().is_inline_assembly())
        })
}
