//! Decides whether a module still means the same when its definitions are in separate objects.

use crate::ffi::context::Module;
use crate::ffi::values::Global;

/// Whether nothing that the IR leaves unsaid ties the module's definitions to one object. References that
/// no relocation can express are found later, by [`Module::outline`].
pub(crate) fn can_be_split(module: &Module<'_>) -> bool {
    // Assembly can define and use any symbol, and we cannot see which.
    !module.has_assembly() && !inline_assembly_may_name_globals(module) && can_be_tiered(module)
}

/// Whether the module still means the same when some of its functions have a second copy in another object.
pub(crate) fn can_be_tiered(module: &Module<'_>) -> bool {
    !uses_section_bounds(module) && !has_stack_maps(module)
}

/// Whether this names the label that the code generator puts on an object's stack maps. It is local to that
/// object. Mach-O adds the first underscore itself.
pub(super) fn is_stack_map_label(global: Global<'_>) -> bool {
    matches!(global.name(), b"__LLVM_StackMaps" | b"\x01__LLVM_StackMaps" | b"_LLVM_StackMaps")
}

/// A runtime reads a module's stack maps as one table, when the module is added. A call with a `deopt` bundle
/// makes an entry too, and then only the use of the label shows that the table matters.
fn has_stack_maps(module: &Module<'_>) -> bool {
    let intrinsics =
        [&b"llvm.experimental.stackmap"[..], b"llvm.experimental.patchpoint", b"llvm.experimental.gc."];
    module.functions().any(|function| {
        function.has_collector() || intrinsics.iter().any(|prefix| function.name().starts_with(prefix))
    }) || module.globals().any(is_stack_map_label)
}

/// A frontend lists the globals that only assembly names in `llvm.used` or `llvm.compiler.used`.
fn inline_assembly_may_name_globals(module: &Module<'_>) -> bool {
    (module.has_global(b"llvm.used") || module.has_global(b"llvm.compiler.used"))
        && module.contents().has_inline_assembly
}

/// The linker defines these symbols for the sections of one link, so they would cover only one part.
fn uses_section_bounds(module: &Module<'_>) -> bool {
    module.globals().any(|global| {
        let name = global.name().strip_prefix(b"\x01").unwrap_or(global.name());
        [&b"__start_"[..], b"__stop_", b"section$"].iter().any(|prefix| name.starts_with(prefix))
    })
}
