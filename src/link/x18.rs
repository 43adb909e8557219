//! Refuses machine code that writes x18 where it is reserved.
//!
//! Code that writes x18 fails only when the OS happens to interrupt it, so it must be caught by
//! disassembling it.

use std::ops::Range;

use object::macho::LC_DATA_IN_CODE;
use object::read::macho::LoadCommandVariant;
use object::{File, Object, ObjectSection, ObjectSymbol, Section, SectionKind, SymbolKind};

use crate::base::error::{Error, Result};
use crate::base::platform::{Os, Platform};
use crate::base::remedy::Remedy;
use crate::ffi::x18::Disassembler;
use crate::target::Target;

/// `str x30, [x18], #8` and `ldr x30, [x18, #-8]!`, which are what x18 may be reserved for.
const SHADOW_CALL_STACK: [u32; 2] = [0xf800_865e, 0xf85f_8e5e];

/// The check of one target's objects.
#[derive(Clone, Copy)]
pub(crate) struct X18Check {
    /// The disassembler, or `None` where x18 is free and nothing is checked.
    decoder: Option<Disassembler>,
    platform: Platform,
}

impl X18Check {
    pub fn new(target: &Target) -> Self {
        Self {
            decoder: Disassembler::of(&target.catalog).filter(|_| target.reserves_x18()),
            platform: target.platform,
        }
    }

    pub fn check(self, name: &str, object: &[u8]) -> Result<()> {
        let Some(decoder) = self.decoder else { return Ok(()) };
        // The linker reports what is malformed.
        let Ok(file) = File::parse(object) else { return Ok(()) };
        let mut data = None;
        for section in file.sections().filter(is_code) {
            let code = section.data().unwrap_or_default();
            let words = code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
            let is_allowed = |bits: &u32| self.platform.os == Os::Linux && SHADOW_CALL_STACK.contains(bits);
            let (suspects, offsets): (Vec<u32>, Vec<u64>) = words
                .zip((0..).step_by(4))
                .filter(|(bits, _)| may_name_x18(*bits) && !is_allowed(bits))
                .unzip();
            for (offset, _) in offsets.iter().zip(decoder.write_x18(&suspects)).filter(|(_, writes)| *writes)
            {
                let address = section.address().wrapping_add(*offset);
                if !data.get_or_insert_with(|| DataInCode::of(&file, object)).covers(&section, address) {
                    let place = self.locate(&file, &section, address);
                    return Err(Error::link(name, format!("{place} writes x18, which is reserved here"))
                        .with_remedy(Remedy::RecompileWithoutX18));
                }
            }
        }
        Ok(())
    }

    /// The function that holds `address`, and the offset in it.
    fn locate(self, file: &File<'_>, section: &Section<'_, '_>, address: u64) -> String {
        let is_label = |name: &str| name.is_empty() || ["$", ".", "ltmp"].iter().any(|p| name.starts_with(p));
        let before = file.symbols().filter(|symbol| {
            symbol.section_index() == Some(section.index())
                && symbol.kind() != SymbolKind::Section
                && symbol.address() <= address
                && symbol.name().is_ok_and(|name| !is_label(name))
        });
        let (name, start) = match before.max_by_key(|symbol| symbol.address()) {
            Some(symbol) => {
                (self.platform.source_name(symbol.name_bytes().unwrap_or_default()), symbol.address())
            }
            None => (section.name_bytes().unwrap_or_default(), section.address()),
        };
        format!("`{}`, at offset {:#x},", String::from_utf8_lossy(name), address.wrapping_sub(start))
    }
}

pub(super) fn is_code(section: &Section<'_, '_>) -> bool {
    use object::macho::{S_ATTR_PURE_INSTRUCTIONS, S_ATTR_SOME_INSTRUCTIONS};
    match section.flags() {
        object::SectionFlags::MachO { flags, .. } => {
            flags.0 & (S_ATTR_PURE_INSTRUCTIONS.0 | S_ATTR_SOME_INSTRUCTIONS.0) != 0
        }
        _ => section.kind() == SectionKind::Text,
    }
}

/// A cheap filter that spares the disassembler most instructions. Registers are named in four fields, and
/// only `ld64b` writes x18 as a later part of a tuple.
fn may_name_x18(bits: u32) -> bool {
    [0, 5, 10, 16].iter().any(|shift| bits >> shift & 31 == 18) || bits & !0x3ff == 0xf83f_d000
}

/// Constants among instructions, which may happen to read as one.
#[derive(Default)]
struct DataInCode {
    /// ELF's mapping symbols, sorted: a section, an address, and whether data starts there.
    mapping_symbols: Vec<(usize, u64, bool)>,
    /// The address ranges of Mach-O's `LC_DATA_IN_CODE`.
    ranges: Vec<Range<u64>>,
}

impl DataInCode {
    fn of(file: &File<'_>, object: &[u8]) -> Self {
        let mut data = Self::default();
        for symbol in file.symbols() {
            let kind = symbol.name().ok().and_then(|name| name.split('.').next());
            if let (Some(kind @ ("$d" | "$x")), Some(section)) = (kind, symbol.section_index()) {
                data.mapping_symbols.push((section.0, symbol.address(), kind == "$d"));
            }
        }
        data.mapping_symbols.sort_by_key(|&(section, address, _)| (section, address));
        if let File::MachO64(file) = file
            && let Ok(mut commands) = file.macho_load_commands()
        {
            while let Ok(Some(command)) = commands.next() {
                if command.cmd() == LC_DATA_IN_CODE
                    && let Ok(LoadCommandVariant::LinkeditData(list)) = command.variant()
                {
                    let [start, size] = [list.dataoff, list.datasize].map(|n| n.get(file.endian()) as usize);
                    let entries = object.get(start..start + size).unwrap_or_default().as_chunks::<8>().0;
                    data.ranges.extend(entries.iter().map(|entry| {
                        let entry = u64::from_le_bytes(*entry);
                        let (address, length) = (entry & 0xffff_ffff, entry >> 32 & 0xffff);
                        address..address + length
                    }));
                }
            }
        }
        data
    }

    fn covers(&self, section: &Section<'_, '_>, address: u64) -> bool {
        let here = (section.index().0, address);
        let before = &self.mapping_symbols
            [..self.mapping_symbols.partition_point(|&(section, at, _)| (section, at) <= here)];
        before.last().is_some_and(|&(section, _, is_data)| section == here.0 && is_data)
            || self.ranges.iter().any(|range| range.contains(&address))
    }
}
