//! Checks an object that the user brings: that it is for the target, is whole, and uses nothing that
//! cannot be linked.

mod damage;
mod elf;
mod mach_o;
mod unwind_table;

use object::{
    Architecture, BinaryFormat, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationKind,
    RelocationTarget, SectionKind, SymbolKind,
};

use crate::base::error::{Error, Result};
use crate::base::platform::{Arch, Os};
use crate::base::remedy::Remedy;
use crate::target::Target;

pub(crate) fn check(name: &str, bytes: &[u8], target: &Target) -> Result<()> {
    let file = object::File::parse(bytes)
        .map_err(|error| Error::format(name, format!("is not an object file, or is truncated: {error}")))?;
    let architecture = match target.platform.arch {
        Arch::X86_64 => Architecture::X86_64,
        Arch::AArch64 => Architecture::Aarch64,
    };
    let format = match target.platform.os {
        Os::Linux => BinaryFormat::Elf,
        Os::Mac => BinaryFormat::MachO,
        Os::Windows => BinaryFormat::Coff,
    };
    if file.kind() != ObjectKind::Relocatable {
        return Err(Error::format(name, "is an executable or a shared library, not an object")
            .with_remedy(Remedy::LoadLibrary));
    }
    if (file.architecture(), file.format()) != (architecture, format) || !file.is_little_endian() {
        let found = format!("{} ({})", architecture_name(file.architecture()), format_name(file.format()));
        return Err(Error::WrongTarget {
            module: name.to_owned(),
            found,
            expected: format!("{} ({})", target.triple(), format_name(format)),
        });
    }
    if let Some(error) = file.sections().find_map(|section| section.data().err()) {
        return Err(Error::format(name, format!("is truncated: {error}")));
    }
    damage::check(&file, bytes.len())
        .map_err(|damage| Error::format(name, format!("is damaged or truncated: {}", damage.0)))?;
    if format == BinaryFormat::Elf {
        return check_has_code(name, &file);
    }
    let defines_tls = file.sections().any(|section| {
        matches!(section.kind(), SectionKind::Tls | SectionKind::UninitializedTls | SectionKind::TlsVariables)
            || section.name().is_ok_and(|name| name.starts_with(".tls$"))
    });
    if defines_tls || file.symbols().any(|symbol| symbol.kind() == SymbolKind::Tls) || imports_coff_tls(&file)
    {
        return Err(Error::link(
            name,
            "it uses native thread-locals\nhelp: compile it with clang's -femulated-tls, or add its IR",
        ));
    }
    Ok(())
}

/// With `-flto`, GCC writes only its own IR, and marks the object with this symbol.
fn check_has_code(name: &str, file: &object::File<'_>) -> Result<()> {
    if file.symbols().any(|symbol| symbol.name_bytes() == Ok(b"__gnu_lto_slim")) {
        return Err(Error::link(
            name,
            "it holds GCC's IR for link-time optimisation, and no machine code\nhelp: compile it with -ffat-lto-objects, or without -flto",
        ));
    }
    Ok(())
}

/// COFF's symbols have no kind for thread-locals, but code reaches them by their offset in a
/// section. The epoch that guards C++'s local statics is supplied by `runtime::os::windows::msvc`.
fn imports_coff_tls(file: &object::File<'_>) -> bool {
    let is_epoch = |index| file.symbol_by_index(index).is_ok_and(|s| s.name() == Ok("_Init_thread_epoch"));
    let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    file.format() == BinaryFormat::Coff
        && code.flat_map(|section| section.relocations()).any(|(_, relocation)| {
            relocation.kind() == RelocationKind::SectionOffset
                && !matches!(relocation.target(), RelocationTarget::Symbol(index) if is_epoch(index))
        })
}

fn architecture_name(architecture: Architecture) -> String {
    format!("{architecture:?}").to_lowercase()
}

fn format_name(format: BinaryFormat) -> String {
    if format == BinaryFormat::MachO { "Mach-O".into() } else { format!("{format:?}").to_uppercase() }
}
