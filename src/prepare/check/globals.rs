//! Checks global variables and aliases.

use super::{Checker, Verdict, require, text};
use crate::base::platform::Os;
use crate::ffi::values::{Global, Linkage, TypeKind, Value};
use crate::read::limits;
use crate::runtime::tls;

impl<'m> Checker<'m> {
    pub(super) fn globals(&mut self) -> Verdict {
        let named = |global: Global<'_>, reason| format!("global `{}`: {reason}", text(global.name()));
        let mut total = 0_u64;
        for variable in self.module.variables() {
            total += self.variable(variable).map_err(|reason| named(variable, reason))?;
            limits::GLOBALS.check(total)?;
        }
        self.module.aliases().try_for_each(|alias| check_alias(alias).map_err(|reason| named(alias, reason)))
    }

    /// Checks a variable, and returns how many bytes it may take, with its padding.
    fn variable(&mut self, variable: Global<'m>) -> Verdict<u64> {
        if variable.is_thread_local() {
            for prefix in [tls::PREFIX, b"__emutls_t."] {
                let name = [prefix, variable.name()].concat();
                require(!self.module.has_global(&name), || {
                    format!("a thread-local needs the name `{}`, which is taken", text(&name))
                })?;
            }
        }
        let Some(initializer) = variable.operands().next() else { return Ok(0) };
        check_reserved(variable, initializer)?;
        self.placement(variable)?;
        let ty = variable.value_type();
        require(ty.kind() != TypeKind::X86Amx, || "`x86_amx` cannot be in memory".into())?;
        let size = self.size(ty)?;
        limits::GLOBAL.check(size)?;
        self.constant(initializer, true)?;
        Ok(size.next_multiple_of(variable.alignment()))
    }

    /// Checks the alignment and the section of a variable or function that the module defines.
    pub(super) fn placement(&self, global: Global<'m>) -> Verdict {
        let os = self.platform.os;
        if os == Os::Windows { limits::COFF_ALIGNMENT } else { limits::ALIGNMENT }
            .check(global.alignment())?;
        let section = global.section();
        require(os != Os::Linux || !matches!(section, b".symtab" | b".strtab" | b".symtab_shndx"), || {
            format!("the section `{}` is the object file's own", text(section))
        })
    }
}

/// LLVM takes it on trust that the variables which it knows by name have the right form.
fn check_reserved(variable: Global<'_>, initializer: Value<'_>) -> Verdict {
    match variable.name() {
        b"llvm.global_ctors" | b"llvm.global_dtors" => {
            let is_entry = |entry: Value<'_>| entry.operands().next().and_then(Value::as_integer).is_some();
            require(initializer.operands().all(is_entry), || {
                "each entry must have a priority and a function".into()
            })
        }
        b"llvm.used" | b"llvm.compiler.used" => Ok(()),
        b"llvm.arm64ec.symbolmap" => Err("it belongs to another target".into()),
        _ => require(
            variable.linkage() != Linkage::Appending || variable.section() == b"llvm.metadata",
            || {
                "only the lists that LLVM knows, such as `llvm.global_ctors`, can have appending linkage"
                    .into()
            },
        ),
    }
}

fn check_alias(alias: Global<'_>) -> Verdict {
    let mut base = *alias;
    let mut is_offset = false;
    while base.is_expression() || base.aliasee().is_some() {
        is_offset |= base.is_expression();
        let Some(operand) = base.operands().next() else { break };
        base = operand;
    }
    let base = base.as_global().ok_or("an alias must stand for a place in a global")?;
    require(base.is_thread_local() || !alias.is_marked_thread_local(), || {
        "it is thread-local, and what it stands for is not".into()
    })?;
    require(!(base.is_thread_local() && is_offset), || {
        "an alias cannot stand for part of a thread-local".into()
    })
}
