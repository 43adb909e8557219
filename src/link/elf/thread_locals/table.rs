//! A new section of an object, filled from front to back.

use object::elf::{self, RelocationType, SectionFlags};

use crate::base::platform::Arch;
use crate::link::elf::editor::{Editor, Place, Relocation, Symbol};

pub(super) struct Table {
    arch: Arch,
    pub section: usize,
    /// A symbol at the section's start.
    pub start: usize,
    content: Vec<u8>,
    relocations: Vec<Relocation>,
}

/// The relocation that writes an address as 64 bits.
pub(super) fn pointer_kind(arch: Arch) -> RelocationType {
    match arch {
        Arch::X86_64 => elf::R_X86_64_64,
        Arch::AArch64 => elf::R_AARCH64_ABS64,
    }
}

impl Table {
    pub fn new(arch: Arch, editor: &mut Editor<'_>, name: &'static [u8], permissions: SectionFlags) -> Self {
        let section = editor.add_section(name, elf::SHT_PROGBITS, elf::SHF_ALLOC | permissions);
        let start = editor.add_symbol(Symbol::at(Place::Section(section)));
        Self { arch, section, start, content: Vec::new(), relocations: Vec::new() }
    }

    pub fn size(&self) -> u64 {
        self.content.len() as u64
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.content.extend_from_slice(bytes);
    }

    pub fn words(&mut self, words: &[u64]) {
        self.content.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    /// Appends `bytes`, with a relocation at their start.
    pub fn relocated(&mut self, bytes: &[u8], kind: RelocationType, symbol: usize, addend: i64) {
        self.relocations.push(Relocation { offset: self.size(), kind, symbol, addend });
        self.bytes(bytes);
    }

    pub fn pointer(&mut self, symbol: usize, addend: i64) {
        self.relocated(&[0; 8], pointer_kind(self.arch), symbol, addend);
    }

    pub fn finish(self, editor: &mut Editor<'_>) {
        editor.set_content(self.section, &self.content);
        editor.add_relocations(self.section, &self.relocations);
    }
}
