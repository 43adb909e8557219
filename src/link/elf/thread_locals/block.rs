//! Lays out the one emulated variable that holds a link's native thread-locals.
//!
//! With one block for all objects, a variable's offset is a constant, as the local-dynamic model needs.

use std::collections::HashMap;

use object::elf::{self, SHF_WRITE};

use super::quoted;
use super::table::{Table, pointer_kind};
use crate::base::platform::Arch;
use crate::link::elf::editor::{Editor, Place, Relocation, Symbol};
use crate::link::elf::{Edited, Refusal};
use crate::runtime::tls;

/// The block's control variable. The names here are [made up](crate::base::names), so they are not exported.
pub(super) const NAME: &[u8] = b"tls.orcjit_block";
const PIECE: &str = "tls.orcjit_piece";

/// Code holds offsets in 32 bits, with a sign.
const LARGEST: u64 = i32::MAX as u64;

pub(super) fn is_piece(symbol: &[u8]) -> bool {
    symbol.starts_with(PIECE.as_bytes())
}

fn hidden<'a>(name: Vec<u8>, place: Place, value: u64) -> Symbol<'a> {
    let other = elf::SymbolOther::default().with_visibility(elf::STV_HIDDEN);
    Symbol { name: name.into(), binding: elf::STB_GLOBAL, other, value, ..Symbol::at(place) }
}

pub(super) struct Block {
    arch: Arch,
    size: u64,
    alignment: u64,
    /// The offsets of sections, by object and index. One that nothing uses, as in a group that lost, has none.
    sections: HashMap<(usize, usize), u64>,
    /// The offsets of global variables.
    globals: HashMap<Vec<u8>, u64>,
    /// The offset and size of each part that does not start as zeroes.
    pieces: Vec<[u64; 2]>,
}

impl Block {
    pub fn new(arch: Arch) -> Self {
        let (sections, globals, pieces) = Default::default();
        Self { arch, size: 0, alignment: 1, sections, globals, pieces }
    }

    fn reserve(&mut self, size: u64, alignment: u64) -> Edited<u64> {
        let alignment = alignment.max(1);
        if !alignment.is_power_of_two() {
            return Err(Refusal::damage(&format!("a thread-local has an alignment of {alignment}")));
        }
        let offset = self.size.next_multiple_of(alignment);
        (self.size, self.alignment) = (offset.saturating_add(size), self.alignment.max(alignment));
        if self.size.max(self.alignment) > LARGEST {
            return Err(Refusal("the thread-locals take 2 GiB or more".into()));
        }
        Ok(offset)
    }

    /// Makes the bytes at `value` in `place` the initial value of a part of the block.
    fn add_piece(&mut self, editor: &mut Editor<'_>, place: Place, value: u64, offset: u64, size: u64) {
        editor.add_symbol(hidden(format!("{PIECE}{}", self.pieces.len()).into(), place, value));
        self.pieces.push([offset, size]);
    }

    /// The offset of a native definition. A common one gets new space on each call.
    pub fn place(&mut self, editor: &mut Editor<'_>, object: usize, symbol: usize) -> Edited<u64> {
        let Symbol { place, value, size, .. } = editor.symbols[symbol];
        let index = match place {
            Place::Section(index) => index,
            Place::Common if editor.symbols[symbol].is_global() => return self.reserve(size, value),
            _ => return Err(Refusal::damage("a thread-local is in no section")),
        };
        if let Some(start) = self.sections.get(&(object, index)) {
            return Ok(start.wrapping_add(value));
        }
        let section = &editor.sections[index];
        let (start, size) = (self.reserve(section.size, section.alignment)?, section.size);
        if section.kind != elf::SHT_NOBITS {
            self.add_piece(editor, place, 0, start, size);
        }
        self.sections.insert((object, index), start);
        Ok(start.wrapping_add(value))
    }

    pub fn name(&mut self, global: Vec<u8>, offset: u64) {
        self.globals.insert(global, offset);
    }

    pub fn offset_of(&self, global: &[u8]) -> Option<u64> {
        self.globals.get(global).copied()
    }

    /// Moves an emulated variable into the block. Its control variable is rewritten where it is, since the
    /// object's own code may not reach it by name.
    pub fn adopt(&mut self, editor: &mut Editor<'_>, control: usize, name: Vec<u8>) -> Edited {
        let malformed = || Refusal::damage(&format!("the thread-local {} is malformed", quoted(&name)));
        let Symbol { place: Place::Section(section), value, .. } = editor.symbols[control] else {
            return Err(malformed());
        };
        let words = editor.field::<32>(section, value)?.as_chunks_mut::<8>().0;
        let size = u64::from_le_bytes(words[0]);
        let offset = self.reserve(size, u64::from_le_bytes(words[1]))?;
        words[..3].copy_from_slice(&tls::member_head(offset).map(u64::to_le_bytes));

        let last_word = value + 24;
        for (table, _) in editor.relocation_tables()?.into_iter().filter(|&(_, patched)| patched == section) {
            let mut relocations = editor.relocations(table)?;
            for template in relocations.extract_if(.., |relocation| relocation.offset == last_word) {
                let Symbol { place: place @ Place::Section(_), value, .. } = editor.symbols[template.symbol]
                else {
                    return Err(malformed());
                };
                self.add_piece(editor, place, value.wrapping_add_signed(template.addend), offset, size);
            }
            editor.set_relocations(table, &relocations);
        }
        let (kind, symbol) = (pointer_kind(self.arch), editor.import(NAME, false));
        editor.add_relocations(section, &[Relocation { offset: last_word, kind, symbol, addend: 0 }]);
        self.name(name, offset);
        Ok(())
    }

    /// Defines the block's control variable in one of the objects.
    pub fn write(self, editor: &mut Editor<'_>) {
        let mut table = Table::new(self.arch, editor, b"$tls.block", SHF_WRITE);
        table.words(&tls::block_head(self.size, self.alignment, self.pieces.len()));
        for (number, piece) in self.pieces.iter().enumerate() {
            table.words(piece);
            table.pointer(editor.import(format!("{PIECE}{number}").as_bytes(), false), 0);
        }
        editor.add_symbol(hidden(NAME.into(), Place::Section(table.section), 0));
        table.finish(editor);
    }
}
