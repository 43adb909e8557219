//! The object as it grows: its sections, and where each global lies in them.

mod data;
mod exceptions;
mod unwind;
mod write;

use std::collections::HashMap;

use self::unwind::Frames;
use super::code::{Code, RelocationKind};
use super::ops::Function;
use super::symbols::{Extra, Symbol, Symbols};
use crate::base::platform::Platform;
use crate::ffi::decoded::{Binding, Fate};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Section {
    Text,
    Constants,
    /// Constants that hold addresses.
    Pointers,
    Data,
    Zeroes,
    Exceptions,
    /// DWARF's `.eh_frame`, or Windows's `.pdata`.
    Frames,
    /// Windows's `.xdata`.
    FrameCodes,
    /// With their priority.
    Constructors(u16),
    Destructors(u16),
}

#[derive(Clone, Copy)]
struct Place {
    section: Section,
    offset: u32,
    size: u32,
}

#[derive(Clone, Copy)]
enum Target {
    Symbol(Symbol),
    /// The section's start.
    Section(Section),
}

/// A relocation in any section.
struct Fixup {
    offset: u32,
    kind: RelocationKind,
    target: Target,
    addend: i64,
}

#[derive(Default)]
struct Contents {
    /// [`Section::Zeroes`] has none.
    bytes: Vec<u8>,
    size: u32,
    alignment: u32,
    fixups: Vec<Fixup>,
}

impl Contents {
    /// Appends a field that refers to a target.
    fn refer(&mut self, kind: RelocationKind, target: Target, addend: i64) {
        self.fixups.push(Fixup { offset: self.size, kind, target, addend });
        self.extend(&[0; 8][..if kind == RelocationKind::Absolute { 8 } else { 4 }]);
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.size += bytes.len() as u32;
    }
}

pub(super) struct Draft {
    platform: Platform,
    pub code: Code,
    /// All but the text.
    sections: Vec<(Section, Contents)>,
    /// Each symbol that the object defines.
    places: Vec<Option<Place>>,
    /// Whether the object refers to each symbol. [`settle`](Self::settle) fills this in.
    is_used: Vec<bool>,
    /// The offset of each block whose address is taken, by its function and its number.
    labels: HashMap<(Symbol, u32), u32>,
    frames: Frames,
}

impl Draft {
    pub fn new(platform: Platform, globals: usize) -> Self {
        Self {
            platform,
            code: Code::default(),
            sections: Vec::new(),
            places: vec![None; globals],
            is_used: Vec::new(),
            labels: HashMap::new(),
            frames: Frames::default(),
        }
    }

    /// A section, with its end aligned.
    fn section(&mut self, section: Section, alignment: u32) -> &mut Contents {
        let position = self.sections.iter().position(|(known, _)| *known == section).unwrap_or_else(|| {
            self.sections.push((section, Contents::default()));
            self.sections.len() - 1
        });
        let contents = &mut self.sections[position].1;
        contents.alignment = contents.alignment.max(alignment);
        contents.size = contents.size.next_multiple_of(alignment);
        if section != Section::Zeroes {
            contents.bytes.resize(contents.size as usize, 0);
        }
        contents
    }

    /// Where a function that has been added starts.
    pub fn offset_of(&self, function: Symbol) -> Option<u32> {
        self.places[function as usize]
            .filter(|place| place.section == Section::Text)
            .map(|place| place.offset)
    }

    /// Records the function whose code has just been appended. `personality` is a pointer to its routine.
    pub fn add_function(
        &mut self,
        symbol: Symbol,
        labels: impl Iterator<Item = u32>,
        personality: Option<Symbol>,
        function: &Function,
    ) {
        let (offset, size) = (self.code.start, self.code.offset() - self.code.start);
        self.places[symbol as usize] = Some(Place { section: Section::Text, offset, size });
        self.labels.extend(labels.map(|block| ((symbol, block), self.code.labels[block as usize])));
        let unwind = std::mem::take(&mut self.code.unwind);
        let handler =
            personality.map(|routine| (routine, self.add_exception_table(size, &unwind.sites, function)));
        self.add_frame((offset, size), unwind, handler);
    }

    /// Completes the sections, and tells what has become of each global.
    pub fn settle(&mut self, symbols: &Symbols<'_>) -> Vec<Fate> {
        self.finish_frames();
        self.places.resize(symbols.count(), None);
        self.is_used.resize(symbols.count(), false);
        self.code.relocations.iter().for_each(|relocation| self.is_used[relocation.symbol as usize] = true);
        for fixup in self.sections.iter().flat_map(|(_, contents)| &contents.fixups) {
            if let Target::Symbol(symbol) = fixup.target {
                self.is_used[symbol as usize] = true;
            }
        }
        for symbol in symbols.globals.len()..symbols.count() {
            if let (true, Err(Extra::Pointer(target))) = (self.is_used[symbol], symbols.get(symbol as Symbol))
            {
                let pointers = self.section(Section::Pointers, 8);
                let offset = pointers.size;
                pointers.refer(RelocationKind::Absolute, Target::Symbol(target), 0);
                self.places[symbol] = Some(Place { section: Section::Pointers, offset, size: 8 });
                self.is_used[target as usize] = true;
            }
        }
        let fates = symbols.globals.iter().enumerate().map(|(index, global)| {
            let has_no_symbol = global.binding == Binding::Appending || data::is_metadata(global);
            match global.is_import() || has_no_symbol || self.places[index].is_some() {
                true => Fate::Taken,
                false if self.is_used[index] => Fate::LeftAndUsed,
                false => Fate::Left,
            }
        });
        fates.collect()
    }
}
