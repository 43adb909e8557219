//! Checks what JITLink's Mach-O reader takes on trust.

use std::collections::HashSet;

use object::macho::{self, Nlist64, Section64};
use object::read::macho::{MachOFile64, Nlist, Section};
use object::{Architecture, Endianness, Object};

use super::damage::{Checked, ImportNames, LARGEST_ALIGNMENT, check_address_range, quoted, require};

type MachOFile<'a> = MachOFile64<'a, Endianness>;
type SectionHeader = Section64<Endianness>;

/// The caller has refused big-endian objects.
const LE: Endianness = Endianness::Little;

pub(super) fn check(file: &MachOFile<'_>) -> Checked {
    let mut commands = file.macho_load_commands()?;
    while let Some(command) = commands.next()? {
        // LLVM would read such a segment's sections as if they were 64-bit ones.
        require(command.cmd() != macho::LC_SEGMENT, || "it has a 32-bit segment".into())?;
    }
    let sections: Vec<&SectionHeader> = file.sections().map(|section| section.macho_section()).collect();
    require(sections.len() <= 255, || "it has more than 255 sections".into())?;
    let mut names = HashSet::new();
    for section in &sections {
        let name = section.name();
        require(names.insert((section.segment_name(), name)), || {
            format!("two sections are named {}", quoted(name))
        })?;
        require(section.align(LE) <= LARGEST_ALIGNMENT.ilog2(), || {
            format!("section {} has an alignment of 2^{}", quoted(name), section.align(LE))
        })?;
        check_address_range(name, section.addr(LE), section.size(LE))?;
        // JITLink reads the byte before the end of these sections, even of an empty one.
        require(!holds_strings(section) || section.offset(LE) > 0, || {
            format!("section {} overlaps the header", quoted(name))
        })?;
    }
    let mut imports = ImportNames::default();
    for symbol in file.macho_symbol_table().iter().filter(|symbol| !symbol.is_stab()) {
        check_symbol(file, &sections, symbol, &mut imports)?;
    }
    sections.iter().try_for_each(|section| check_relocations(file, &sections, section))
}

fn holds_strings(section: &SectionHeader) -> bool {
    section.section_type(LE) == macho::S_CSTRING_LITERALS
}

/// Mach-O numbers its sections from 1.
fn numbered<'a>(sections: &[&'a SectionHeader], number: u32) -> Option<&'a SectionHeader> {
    sections.get(number.checked_sub(1)? as usize).copied()
}

fn check_symbol<'a>(
    file: &MachOFile<'a>,
    sections: &[&SectionHeader],
    symbol: &Nlist64<Endianness>,
    imports: &mut ImportNames<'a>,
) -> Checked {
    let name = symbol.name(LE, file.macho_symbol_table().strings())?;
    let (kind, value) = (symbol.n_type().typ(), symbol.n_value(LE));
    let is_label = kind == macho::N_SECT && !symbol.n_type().is_ext();
    require(symbol.n_strx(LE) != 0 && (is_label || !name.is_empty()), || "a symbol has no name".into())?;
    if kind == macho::N_UNDF && value == 0 {
        return imports.insert(name);
    }
    // An alias may lie outside its section, and `shim/workarounds/aliases.cpp` checks by how much.
    require(kind != macho::N_SECT || numbered(sections, symbol.n_sect().into()).is_some(), || {
        format!("symbol {} is in a section that does not exist", quoted(name))
    })
}

/// JITLink makes a block of each string, and so has no place for a symbol after the last.
fn follows_last_string(sections: &[&SectionHeader], symbol: &Nlist64<Endianness>) -> bool {
    numbered(sections, symbol.n_sect().into()).is_some_and(|section| {
        holds_strings(section) && symbol.n_value(LE) == section.addr(LE) + section.size(LE)
    })
}

fn check_relocations(file: &MachOFile<'_>, sections: &[&SectionHeader], section: &SectionHeader) -> Checked {
    let (subtractor, unsigned, addend) = match file.architecture() {
        Architecture::Aarch64 => {
            (macho::ARM64_RELOC_SUBTRACTOR, macho::ARM64_RELOC_UNSIGNED, Some(macho::ARM64_RELOC_ADDEND))
        }
        _ => (macho::X86_64_RELOC_SUBTRACTOR, macho::X86_64_RELOC_UNSIGNED, None),
    };
    let blame = |fault: &str| format!("a relocation in {} {fault}", quoted(section.name()));
    let size = section.file_size(LE).unwrap_or(0);
    let mut previous = None;
    for relocation in section.relocations(LE, file.data())?.iter().map(|relocation| relocation.info(LE)) {
        let (offset, number) = (relocation.r_address, relocation.r_symbolnum);
        require(u64::from(offset) + (1 << relocation.r_length) <= size, || {
            blame(&format!("lies outside its section, at offset {offset:#x}"))
        })?;
        let is_minuend = previous.replace(relocation.r_type) == Some(subtractor);
        require(!is_minuend || relocation.r_type == unsigned, || blame("is half of a pair"))?;
        let has_target = if relocation.r_extern {
            let symbol = file.macho_symbol_table().symbols().get(number as usize);
            symbol.is_some_and(|symbol| !symbol.is_stab() && !follows_last_string(sections, symbol))
        } else {
            // An addend is kept in the field for the section's number.
            Some(relocation.r_type) == addend
                || numbered(sections, number).is_some_and(|target| !is_minuend || target.size(LE) > 0)
        };
        require(has_target, || blame("names a symbol or section that does not exist"))?;
    }
    require(previous.is_none_or(|last| last != subtractor && Some(last) != addend), || {
        blame("is half of a pair")
    })
}
