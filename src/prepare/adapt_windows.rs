//! What IR needs on top of [`adapt`](super::adapt) to become COFF that runs anywhere.

use std::collections::HashMap;

use super::splitting::is_stack_map_label;
use crate::ffi::context::Module;
use crate::ffi::values::{Global, Linkage, TypeKind};
use crate::runtime::tls;

pub(super) fn adapt(module: &Module<'_>) {
    for global in module.globals().filter(|global| !global.is_local() && !global.name().starts_with(b"llvm."))
    {
        if !global.is_import() {
            hide_by_directive(module, global);
        } else if !global.is_thread_local()
            && global.linkage() != Linkage::ExternalWeak
            && global.name() != b"__ImageBase"
            && !is_stack_map_label(global)
        {
            // Only `dllimport` makes COFF code load an address from a slot, and so reach any distance. The
            // imports that are left out above get a slot from LLVM or from the link, or need none.
            global.set_dll_import(true);
        }
    }
    rename_thread_local_comdats(module);
    for variable in module.variables() {
        stdio_options(variable.name()).inspect(|&options| module.set_initial_value(variable, options));
    }
}

/// Makes code load the addresses of the module's weak variables from `__imp_` slots, which the link fills
/// with whichever definition wins. Functions and emulated thread-locals need no slot here: code only calls
/// them or takes their addresses with `lea`, and the link can redirect both.
///
/// LLVM's code generator honours `dllimport` on a definition, but its verifier refuses that, so this must
/// come after the IR passes.
pub(super) fn address_weak_variables_through_slots(module: &Module<'_>) {
    for global in module.globals().filter(|global| global.is_shareable() && !global.is_thread_local()) {
        if global.value_type().kind() != TypeKind::Function {
            global.set_dso_local(false);
            global.set_dll_import(true);
        }
    }
}

/// The headers' `printf` and `scanf` read their options from variables that a program's start-up
/// code sets: Microsoft's meaning of `%s` in wide formats, and correct rounding. This gives the value
/// for such a variable.
pub(crate) fn stdio_options(variable: &[u8]) -> Option<u64> {
    let has = |part: &str| str::from_utf8(variable).is_ok_and(|name| name.contains(part));
    match has("_OptionsStorage") {
        true if has("__local_stdio_printf_options") => Some(4 | 32),
        true if has("__local_stdio_scanf_options") => Some(2),
        _ => None,
    }
}

/// A COMDAT is named after a symbol in it, and an emulated thread-local has none of its own name.
fn rename_thread_local_comdats(module: &Module<'_>) {
    let mut renamed = HashMap::new();
    for variable in module.variables().filter(|variable| variable.is_thread_local()) {
        if module.comdat_of(variable).is_some_and(|comdat| comdat == module.comdat(variable.name())) {
            renamed.insert(module.comdat(variable.name()), variable);
        }
    }
    for member in module.globals().filter(|global| !global.is_thread_local()) {
        if let Some(key) = module.comdat_of(member).and_then(|comdat| renamed.get(&comdat)) {
            module.set_comdat(member, module.comdat(&[tls::PREFIX, key.name()].concat()));
            // The optimiser no longer sees that the member needs the thread-local, so it must be kept.
            if key.linkage() == Linkage::LinkOnceOdr {
                key.make_link_once_weak();
            }
        }
    }
}

/// COFF's symbols have no visibility. This directive is how MinGW's objects say "hidden".
pub(crate) fn hiding_directive(symbol: &[u8]) -> Vec<u8> {
    [b"-exclude-symbols:", &*quoted(symbol)].concat()
}

fn hide_by_directive(module: &Module<'_>, global: Global<'_>) {
    if module.is_hidden(global) {
        let prefix = if global.is_thread_local() { tls::PREFIX } else { b"" };
        let name = global.name().strip_prefix(b"\x01").unwrap_or(global.name());
        module.add_linker_option(&hiding_directive(&[prefix, name].concat()));
    }
}

/// Quotes text as an argument on a Windows command line, where only backslashes before a quote are special.
fn quoted(text: &[u8]) -> Vec<u8> {
    let mut result = vec![b'"'];
    let double_backslashes = |result: &mut Vec<u8>| {
        let count = result.iter().rev().take_while(|&&byte| byte == b'\\').count();
        result.resize(result.len() + count, b'\\');
    };
    for &byte in text {
        if byte == b'"' {
            double_backslashes(&mut result);
            result.push(b'\\');
        }
        result.push(byte);
    }
    double_backslashes(&mut result);
    result.push(b'"');
    result
}
