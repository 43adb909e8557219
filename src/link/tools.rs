//! Tells debuggers and profilers where ELF objects landed.

use std::collections::HashMap;
use std::fmt::Write;
use std::mem::offset_of;

use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionIndex, SectionKind, SymbolKind};

use super::DefinedSymbol;
use crate::base::layout::LinkedSection;
use crate::base::names;
use crate::ffi::debugger::DebuggerRegistration;
use crate::sys;

/// The prefix of marks: symbols that the shim defines at the start of each block, so that the link
/// reports where each of an object's sections landed. No object's own symbol has a NUL in its name.
pub(super) const MARK: &str = "\0";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tools {
    pub debugger: bool,
    pub perf_map: bool,
}

impl Tools {
    pub fn any(self) -> bool {
        self.debugger || self.perf_map
    }

    /// Tells the enabled tools about linked `objects`, and takes the marks out of `symbols`.
    pub(super) fn announce(
        self,
        objects: &[(&str, &[u8])],
        symbols: &mut Vec<DefinedSymbol>,
        sections: &[LinkedSection],
    ) -> Vec<DebuggerRegistration> {
        let marks = symbols.extract_if(.., |symbol| symbol.name.starts_with(MARK.as_bytes()));
        let marks: HashMap<Box<[u8]>, usize> = marks.map(|symbol| (symbol.name, symbol.address)).collect();
        let starts: HashMap<&[u8], usize> =
            sections.iter().map(|section| (&*section.name, section.range.start)).collect();
        let mut shown = Vec::new();
        for (number, (_, bytes)) in objects.iter().enumerate() {
            let Ok(file) = ElfFile64::<LittleEndian>::parse(*bytes) else { continue };
            let mut addresses = HashMap::new();
            for section in file.sections() {
                let address = match section.file_range() {
                    Some((offset, 1..)) => marks.get(format!("{MARK}{number}:{offset}").as_bytes()).copied(),
                    // A zero-filled section has no mark, but the first object's starts the linked one.
                    None if number == 0 && section.kind() == SectionKind::UninitializedData => {
                        section.name_bytes().ok().and_then(|name| starts.get(name).copied())
                    }
                    _ => None,
                };
                addresses.extend(address.map(|address| (section.index(), address as u64)));
            }
            if self.perf_map {
                sys::files::append_to_perf_map(&perf_lines(&file, &addresses));
            }
            if self.debugger {
                shown.push(DebuggerRegistration::new(with_addresses(bytes, file.elf_header(), &addresses)));
            }
        }
        shown
    }
}

/// Copies an object, and writes into its section headers where the sections are. A debugger applies
/// the relocations of the debug info itself.
fn with_addresses(
    bytes: &[u8],
    header: &FileHeader64<LittleEndian>,
    addresses: &HashMap<SectionIndex, u64>,
) -> Vec<u8> {
    type Header = SectionHeader64<LittleEndian>;
    let mut copy = bytes.to_vec();
    for (index, address) in addresses {
        let field = header.e_shoff(LittleEndian) as usize
            + index.0 * size_of::<Header>()
            + offset_of!(Header, sh_addr);
        copy[field..field + 8].copy_from_slice(&address.to_le_bytes());
    }
    copy
}

/// The lines of perf's map file: the address, size and name of each function.
fn perf_lines(file: &ElfFile64<'_, LittleEndian>, addresses: &HashMap<SectionIndex, u64>) -> String {
    let mut lines = String::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0) {
        let name = symbol.name_bytes().unwrap_or_default();
        if let Some(section) = symbol
            .section_index()
            .and_then(|index| addresses.get(&index))
            .filter(|_| !name.ends_with(b"$local"))
        {
            let _ = writeln!(
                lines,
                "{:x} {:x} {}",
                section.wrapping_add(symbol.address()),
                symbol.size(),
                String::from_utf8_lossy(&names::as_written(name)).escape_debug()
            );
        }
    }
    lines
}
