//! Removes what IR assumes about a static link, so that its code runs wherever it lands.

use crate::base::platform::{Os, Platform};
use crate::ffi::context::Module;
use crate::ffi::values::{AttributeIndex, AttributeKind, Function, Global, Linkage};

/// Emulated thread-locals have no symbol for an alias to stand for.
pub(crate) fn bypass_thread_local_aliases(module: &mut Module<'_>) {
    for alias in module.aliases() {
        if let Some(variable) =
            alias.aliasee().and_then(|value| value.as_global()).filter(|global| global.is_thread_local())
        {
            // SAFETY: the module is borrowed exclusively, and only handles to globals are live here.
            unsafe { alias.replace_uses_with(variable) };
            alias.make_private();
        }
    }
}

pub(super) fn adapt(module: &Module<'_>) {
    for flag in ["PIE Level", "Code Model", "Large Data Threshold", "direct-access-external-data"] {
        module.erase_flag(flag);
    }
    module.set_flag("PIC Level", 2);
    module.globals().filter(|global| !global.is_local()).for_each(adapt_linkage);

    let os = Platform::of_triple(&module.triple()).map(|platform| platform.os);
    match os {
        Some(Os::Windows) => super::adapt_windows::adapt(module),
        Some(Os::Mac) => super::adapt_macos::adapt(module),
        _ => {}
    }

    for function in module.functions().filter(|function| !function.is_declaration()) {
        // A `nounwind` function gets no unwind table by default, which would cut backtraces short and abort
        // panics.
        function.force_unwind_table();
        adapt_stack_probe(function, os);
        // A private function gets no symbol, so neither `symbol_at` nor a profiler could name it.
        if function.linkage() == Linkage::Private && !module.has_assembly() {
            function.make_internal();
        }
        if gets_zero_extension(function) {
            function.add_attribute(AttributeIndex::Result, AttributeKind::named(c"zeroext"));
        }
    }
}

/// Whether a function's `i1` result must be marked `zeroext`. Only the lowest bit of a plain `i1` is
/// defined, and a caller reads a `bool` as a whole byte.
fn gets_zero_extension(function: Function<'_>) -> bool {
    function.value_type().parts()[0].integer_width() == 1
        && !function.is_local()
        // The definition that a call reaches is not this body, and may not extend its result.
        && !function.is_import()
        && !function.has_attribute(AttributeIndex::Result, AttributeKind::named(c"signext"))
        && !makes_guaranteed_tail_call(function)
}

/// How a function extends its result, if that is narrower than 32 bits. The answer is the same
/// before and after [`adapt`], which a lazy module only runs on its parts.
pub(super) fn result_extension(function: Function<'_>) -> Option<&'static str> {
    let has = |name| function.has_attribute(AttributeIndex::Result, AttributeKind::named(name));
    match function.value_type().parts()[0].integer_width() {
        1..32 if has(c"signext") => Some("signext"),
        1..32 if has(c"zeroext") || gets_zero_extension(function) => Some("zeroext"),
        _ => None,
    }
}

/// Zig and older rustc name a helper of their own runtime, which is not in their IR. Apple's clang
/// and Swift name libSystem's, whose convention only Apple's fork of LLVM knows. Upstream refuses
/// it on AArch64, and on x86-64 takes it for an ordinary symbol.
fn adapt_stack_probe(function: Function<'_>, os: Option<Os>) {
    const KEY: &str = "probe-stack";
    const REPLACED: [&[u8]; 5] =
        [b"__zig_probe_stack", b"__rust_probestack", b"__chkstk_darwin", b"___chkstk_darwin", b"inline-asm"];
    if function.attribute(KEY).is_some_and(|helper| REPLACED.contains(&helper)) {
        match os {
            // On Windows, LLVM always probes the stack, and would take "inline-asm" for the name of a
            // helper.
            Some(Os::Windows) => function.remove_attribute(KEY),
            _ => function.set_attribute(KEY, "inline-asm"),
        }
    }
}

/// Whether a function has a `musttail` call, in which case its result must keep the attributes of its
/// callee's.
fn makes_guaranteed_tail_call(function: Function<'_>) -> bool {
    function
        .blocks()
        .flat_map(|block| block.instructions())
        .any(|instruction| instruction.is_must_tail_call())
}

fn adapt_linkage(global: Global<'_>) {
    global.set_dll_import(false);
    if global.is_import() {
        // Hidden visibility and `dso_local` each let code assume that the symbol is within 2 GiB.
        global.reset_visibility();
        global.set_dso_local(false);
        return;
    }
    // The optimiser may drop a `linkonce` definition that the user means to look up. Those that are used
    // and in a COMDAT may still go: they are C++'s inline functions, which are many and are not entry
    // points.
    let keep = !(global.has_comdat() && global.is_used());
    if keep {
        global.make_link_once_weak();
    }
    // Whichever definition wins is placed with this module, so none needs the GOT.
    global.set_dso_local(true);
}
