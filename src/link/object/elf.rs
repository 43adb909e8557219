//! Checks what JITLink's ELF reader takes on trust.

use object::elf::{self, SectionHeader64, Sym64};
use object::read::elf::{ElfFile64, FileHeader, Rela, SectionHeader, Sym};
use object::{Endianness, Object, SectionIndex, SymbolIndex};

use super::damage::{Checked, ImportNames, LARGEST_ALIGNMENT, check_address_range, quoted, require};

type ElfFile<'a> = ElfFile64<'a, Endianness>;

/// The caller has refused big-endian objects.
const LE: Endianness = Endianness::Little;

pub(super) fn check(file: &ElfFile<'_>) -> Checked {
    for (index, section) in file.elf_section_table().enumerate() {
        check_section(file, index, section)?;
    }
    let mut imports = ImportNames::default();
    file.elf_symbol_table()
        .enumerate()
        .try_for_each(|(index, symbol)| check_symbol(file, index, symbol, &mut imports))
}

/// ELF writes both 0 and 1 for "no alignment".
fn is_alignment(value: u64) -> bool {
    value == 0 || value.is_power_of_two() && value <= LARGEST_ALIGNMENT
}

fn is_allocated(section: &SectionHeader64<Endianness>) -> bool {
    section.sh_flags(LE).contains(elf::SHF_ALLOC)
}

fn check_section(file: &ElfFile<'_>, index: SectionIndex, section: &SectionHeader64<Endianness>) -> Checked {
    if index.0 == 0 {
        return require(section.sh_type(LE) == elf::SHT_NULL, || {
            "its first section is not the null section".into()
        });
    }
    let name = file.elf_section_table().section_name(LE, section)?;
    let alignment = section.sh_addralign(LE);
    require(is_alignment(alignment), || format!("section {} has an alignment of {alignment}", quoted(name)))?;
    check_address_range(name, section.sh_addr(LE), section.sh_size(LE))?;
    // JITLink would ignore these relocations, and leave the code pointing nowhere.
    require(section.sh_type(LE) != elf::SHT_CREL, || {
        format!("section {} holds CREL relocations, which JITLink cannot read", quoted(name))
    })?;

    let Some((relocations, _)) = section.rela(LE, file.data())? else { return Ok(()) };
    let patched = file.elf_section_table().section(section.info_link(LE))?;
    let size = if patched.sh_type(LE) == elf::SHT_NOBITS { 0 } else { patched.sh_size(LE) };
    let is_aarch64 = file.architecture() == object::Architecture::Aarch64;
    let is_mips = file.elf_header().is_mips64el(LE);
    for relocation in relocations {
        let (offset, kind) = (relocation.r_offset(LE), relocation.r_type(LE, is_mips));
        require((relocation.r_sym(LE, is_mips) as usize) < file.elf_symbol_table().len(), || {
            format!("a relocation in {} names a symbol that does not exist", quoted(name))
        })?;
        // The reader looks at the instruction that a relocation patches. The exact width of other
        // relocations is checked in the graph. Those of debug info are never applied, and their
        // offsets may refer to the contents as they were before compression.
        let is_instruction =
            is_aarch64 && (elf::R_AARCH64_MOVW_UABS_G0.0..elf::R_AARCH64_COPY.0).contains(&kind.0);
        let width = if is_instruction { 4 } else { u64::from(is_allocated(patched) && kind.0 != 0) };
        require(width == 0 || offset.saturating_add(width) <= size, || {
            format!("a relocation in {} lies outside its section, at offset {offset:#x}", quoted(name))
        })?;
    }
    Ok(())
}

fn check_symbol<'a>(
    file: &ElfFile<'a>,
    index: SymbolIndex,
    symbol: &Sym64<Endianness>,
    imports: &mut ImportNames<'a>,
) -> Checked {
    if index.0 == 0 {
        let is_null = object::bytes_of(symbol).iter().all(|&byte| byte == 0);
        return require(is_null, || "its first symbol is not the null symbol".into());
    }
    let symbols = file.elf_symbol_table();
    let (name, value) = (symbols.symbol_name(LE, symbol)?, symbol.st_value(LE));
    if symbol.is_common(LE) || symbol.st_type() == elf::STT_COMMON {
        require(!name.is_empty(), || "a common symbol has no name".into())?;
        return require(is_alignment(value), || {
            format!("symbol {} has an alignment of {value}", quoted(name))
        });
    }
    if symbol.is_undefined(LE) {
        return if symbol.is_local() { Ok(()) } else { imports.insert(name) };
    }
    let Some(section) = symbols.symbol_section(LE, symbol, index)? else { return Ok(()) };
    let section = file.elf_section_table().section(section)?;
    // An alias may lie outside its section, and `shim/workarounds/aliases.cpp` checks by how much. But an
    // ifunc's resolver is called as soon as the object is linked.
    let is_code = section.sh_flags(LE).contains(elf::SHF_EXECINSTR) && value < section.sh_size(LE);
    require(symbol.st_type() != elf::STT_GNU_IFUNC || is_code && !name.is_empty(), || {
        format!("the ifunc {} is not a named function", quoted(name))
    })
}
