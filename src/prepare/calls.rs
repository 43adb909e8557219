//! Records how a module calls its imports, and tells which calls could only give garbage.

use serde::{Deserialize, Serialize};

use super::{interface, lto};
use crate::base::platform::{Os, Platform};
use crate::ffi::context::Module;

/// A name that a module's IR declares and uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeclaredImport {
    pub name: Box<[u8]>,
    /// Each way in which it is called, such as `i64 (ptr, double)`.
    pub calls: Vec<String>,
}

pub(crate) fn declared_imports(module: &Module<'_>, platform: Platform) -> Vec<DeclaredImport> {
    let imports = module.globals().filter(|global| global.is_import() && global.is_used());
    let type_checks =
        module.has_type_checks().then(|| DeclaredImport { name: lto::TYPE_CHECKS.into(), calls: Vec::new() });
    imports
        .filter(|global| !global.name().starts_with(b"llvm."))
        .map(|global| DeclaredImport {
            name: platform.source_name_of_ir(global.name()).into(),
            calls: global.call_signatures(),
        })
        .chain(type_checks)
        .collect()
}

/// Where a scalar is passed or returned, and for a floating-point one in which format.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Integer,
    Float,
    Double,
}

/// `None` for a type that is not one plain scalar, of which nothing is concluded.
fn class(ty: &str) -> Option<Class> {
    let mut words = ty.split(' ');
    let class = match words.next()? {
        "float" => Class::Float,
        "double" => Class::Double,
        "ptr" => Class::Integer,
        other => {
            other.strip_prefix('i')?.parse().ok().filter(|&bits: &u32| bits <= 64).map(|_| Class::Integer)?
        }
    };
    words.all(|word| matches!(word, "signext" | "zeroext") || word.starts_with("addrspace")).then_some(class)
}

/// The result, which is `None` for `void`, and the fixed parameters.
fn classes(signature: &str) -> Option<(Option<Class>, Vec<Class>)> {
    let (result, parameters) = interface::parse(signature)?;
    let parameters = parameters.into_iter().filter(|parameter| *parameter != "...");
    Some((
        if result == "void" { None } else { Some(class(result)?) },
        parameters.map(class).collect::<Option<_>>()?,
    ))
}

/// Whether the callee would read an argument, or the caller a result, that the other side never wrote.
/// Extra arguments, an unused result, and integers or pointers of another width all work in practice.
pub(crate) fn gives_garbage(platform: Platform, call: &str, callee: &str) -> bool {
    let (Some((wanted, arguments)), Some((returned, parameters))) = (classes(call), classes(callee)) else {
        return false;
    };
    let is_passed = |same_registers: fn(&&Class) -> bool| {
        let mut arguments = arguments.iter().filter(same_registers);
        parameters.iter().filter(same_registers).all(|parameter| arguments.next() == Some(parameter))
    };
    // Windows gives each position one register. Elsewhere integers and floats are counted apart.
    let are_all_passed = match platform.os {
        Os::Windows => is_passed(|_| true),
        _ => is_passed(|class| **class == Class::Integer) && is_passed(|class| **class != Class::Integer),
    };
    !are_all_passed || wanted.is_some() && wanted != returned
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::platform::Arch;

    #[test]
    fn only_what_reads_an_unwritten_register_is_garbage() {
        // The call, the callee, and whether that is garbage on Linux and on Windows.
        let table = [
            ("i64 (i64)", "double (double)", [true; 2]),
            ("void (float)", "void (double)", [true; 2]),
            ("void (i64)", "void (i64, i64)", [true; 2]),
            ("i32 ()", "void ()", [true; 2]),
            ("void ()", "i32 (ptr, ...)", [true; 2]),
            ("void (double, ptr)", "void (i64, double)", [false, true]),
            ("void (ptr)", "double (i64)", [false; 2]),
            ("i32 (i32, i64)", "i64 (i8 signext)", [false; 2]),
            ("ptr addrspace(1) (ptr, double)", "ptr (ptr, ...)", [false; 2]),
            ("i64 (i64, i64)", "i128 (i128)", [false; 2]),
            ("void ({ i64, double })", "void (i64, double)", [false; 2]),
            ("void (i64)", "void (ptr byval, i64)", [false; 2]),
            ("void ()", "fastcc void (i64)", [false; 2]),
        ];
        for (call, callee, expected) in table {
            let found = [Os::Linux, Os::Windows]
                .map(|os| gives_garbage(Platform { arch: Arch::X86_64, os }, call, callee));
            assert_eq!(found, expected, "{call} of {callee}");
        }
    }
}
