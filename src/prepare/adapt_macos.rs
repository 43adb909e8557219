//! Adapts IR that was written for another OS, or for none, to macOS.

use crate::ffi::context::Module;

pub(super) fn adapt(module: &Module<'_>) {
    // Mach-O has none: weak linkage alone merges definitions.
    module.globals().for_each(|global| module.remove_comdat(global));
    for function in module.functions().filter(|function| !function.is_declaration()) {
        // ELF's hints of placement, such as `.text.startup`.
        if function.section().starts_with(b".text") {
            module.remove_section(function);
        }
        // `backtrace` and Apple's profilers follow frame pointers, and no tables.
        if function.attribute("frame-pointer").is_none_or(|kept| kept == b"none") {
            function.set_attribute("frame-pointer", "non-leaf");
        }
    }
}
