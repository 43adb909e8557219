//! Adapts IR that was written for another OS, or for none, to macOS.

use crate::ffi::context::Module;

pub(super) fn adapt(module: &Module<'_>) {
    // Mach-O has no COMDATs: weak linkage alone merges definitions.
    module.globals().for_each(|global| module.remove_comdat(global));
    for function in module.functions().filter(|function| !function.is_declaration()) {
        // Sections such as `.text.startup` are only hints of placement for ELF, and are not valid names in
        // Mach-O.
        if function.section().starts_with(b".text") {
            module.remove_section(function);
        }
        // `backtrace` and Apple's profilers follow frame pointers, and no tables.
        if function.attribute("frame-pointer").is_none_or(|kept| kept == b"none") {
            function.set_attribute("frame-pointer", "non-leaf");
        }
    }
}
