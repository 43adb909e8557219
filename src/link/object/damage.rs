//! Finds the damage that JITLink's readers would not survive.
//!
//! JITLink trusts objects to come from a compiler, and much of what it relies on is only asserted.
//! The checks here look at the bytes before it does. `shim/workarounds/edges.cpp` then checks the
//! graph that it built, where the width of each relocation is known. Both can go when JITLink
//! reports malformed objects itself.

use std::collections::HashSet;

use object::{
    File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind, RelocationTarget, Section,
};

use super::{elf, mach_o, unwind_table};
use crate::link::{startup, x18};

/// What is wrong with an object, as a clause.
pub(super) struct Damage(pub String);

pub(super) type Checked = Result<(), Damage>;

impl From<object::Error> for Damage {
    fn from(error: object::Error) -> Self {
        Self(error.to_string())
    }
}

/// JITLink keeps the logarithm of a block's alignment in five bits.
pub(super) const LARGEST_ALIGNMENT: u64 = 1 << 31;

/// Addresses within an object lie below this, so that sums of them cannot overflow.
pub(super) const ADDRESS_LIMIT: u64 = 1 << 48;

pub(super) fn require(condition: bool, cause: impl FnOnce() -> String) -> Checked {
    if condition { Ok(()) } else { Err(Damage(cause())) }
}

pub(super) fn quoted(name: &[u8]) -> String {
    format!("`{}`", String::from_utf8_lossy(name).escape_debug())
}

pub(super) fn check_address_range(section: &[u8], address: u64, size: u64) -> Checked {
    require(address.saturating_add(size) < ADDRESS_LIMIT, || {
        format!("section {} claims {size} bytes at address {address:#x}", quoted(section))
    })
}

/// The names of an object's undefined symbols. A graph can hold only one external symbol of a name.
#[derive(Default)]
pub(super) struct ImportNames<'a>(HashSet<&'a [u8]>);

impl<'a> ImportNames<'a> {
    pub fn insert(&mut self, name: &'a [u8]) -> Checked {
        require(!name.is_empty(), || "an undefined symbol has no name".into())?;
        require(self.0.insert(name), || format!("the undefined symbol {} is listed twice", quoted(name)))
    }
}

/// `size` is the length of the bytes that `file` was parsed from.
pub(super) fn check(file: &File<'_>, size: usize) -> Checked {
    check_overlap(file, size)?;
    match file {
        File::Elf64(file) => elf::check(file)?,
        File::MachO64(file) => mach_o::check(file)?,
        // COFF is read by our own reader, which checks as it goes.
        File::Coff(_) | File::CoffBig(_) => {}
        _ => return Err(Damage("it has a 32-bit header".into())),
    }
    for section in file.sections() {
        let name = section.name_bytes()?;
        if matches!(name, b".eh_frame" | b"__eh_frame") {
            unwind_table::check(section.data()?, section.address())?;
        } else if startup::is_function_table(name) {
            check_function_table(file, &section)?;
        }
    }
    Ok(())
}

/// Sections, relocations and names that share their bytes would let a small file cost time and
/// memory in proportion to the square of its size.
fn check_overlap(file: &File<'_>, size: usize) -> Checked {
    // A string table may let one name be the end of another, so names get a wide margin.
    let (mut contents, mut relocations, mut names) = (size as u64, size / 8, size.saturating_mul(64));
    let overlap = |parts| Damage(format!("its {parts} overlap"));
    let mut spend_name =
        |name: &[u8]| names.checked_sub(name.len()).map(|left| names = left).ok_or_else(|| overlap("names"));
    for section in file.sections() {
        spend_name(section.name_bytes()?)?;
        contents = contents.checked_sub(section.data()?.len() as u64).ok_or_else(|| overlap("sections"))?;
        // ELF's relocations are the contents of sections, and are counted as such.
        if !matches!(file, File::Elf64(_)) {
            relocations = relocations
                .checked_sub(section.relocations().count())
                .ok_or_else(|| overlap("relocations"))?;
        }
    }
    file.symbols().try_for_each(|symbol| spend_name(symbol.name_bytes()?))
}

/// Each entry of a table of constructors or destructors will be called, so it must be padding or be
/// relocated to point at code.
fn check_function_table(file: &File<'_>, section: &Section<'_, '_>) -> Checked {
    let blame =
        || format!("an entry of {} is not a function", quoted(section.name_bytes().unwrap_or_default()));
    let mut entries: Vec<u64> =
        section.data()?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    for (offset, relocation) in section.relocations().filter(|(_, it)| it.kind() != RelocationKind::None) {
        let is_pointer =
            offset % 8 == 0 && relocation.kind() == RelocationKind::Absolute && relocation.size() == 64;
        let entry = entries.get_mut((offset / 8) as usize).filter(|_| is_pointer);
        require(entry.is_some_and(|entry| points_at_code(file, &relocation, std::mem::take(entry))), blame)?;
    }
    require(entries.iter().all(|&entry| entry == 0 || entry == u64::MAX), blame)
}

/// `stored` is what the object holds at the place of the relocation.
fn points_at_code(file: &File<'_>, relocation: &Relocation, stored: u64) -> bool {
    let stored = if relocation.has_implicit_addend() { stored } else { 0 };
    let addend = stored.wrapping_add_signed(relocation.addend());
    let (section, address) = match relocation.target() {
        RelocationTarget::Section(section) => (section, addend),
        RelocationTarget::Symbol(index) => {
            let Ok(symbol) = file.symbol_by_index(index) else { return false };
            let Some(section) = symbol.section_index() else {
                return addend == 0 && (symbol.is_undefined() || symbol.is_weak());
            };
            (section, symbol.address().wrapping_add(addend))
        }
        _ => return false,
    };
    file.section_by_index(section).is_ok_and(|section| {
        x18::is_code(&section) && address.wrapping_sub(section.address()) < section.size()
    })
}
