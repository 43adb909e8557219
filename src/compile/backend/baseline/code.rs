//! A module's machine code as it grows, with what the object must say about it.

use gimli::write::CallFrameInstruction;

use super::ops::{Label, Site};
use super::symbols::Symbol;
use crate::ffi::decoded::Reference;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RelocationKind {
    /// 64 bits of address.
    Absolute,
    /// 32 bits of distance from the field itself.
    Relative,
    Call,
    /// AArch64's `adrp`.
    Page,
    /// The `add` that completes a `Page`.
    PageOffset,
    /// 32 bits of distance from Windows's image base.
    FromImageBase,
}

impl RelocationKind {
    pub fn of(reference: &Reference) -> Self {
        if reference.is_relative { Self::Relative } else { Self::Absolute }
    }
}

pub(super) struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: Symbol,
    pub addend: i64,
}

/// A field that will hold the distance to a label.
#[derive(Clone, Copy)]
pub(super) enum Field {
    /// 32 bits, counted from this offset in the code.
    Word(u32),
    /// An AArch64 instruction's count of instructions, with its width and its position.
    Instructions { bits: u8, shift: u8 },
}

/// How to leave a function's frame from any of its instructions. Offsets are from its start.
#[derive(Default)]
pub(super) struct Unwind {
    pub dwarf: Vec<(u32, CallFrameInstruction)>,
    /// Windows's codes, in the order of the prologue.
    pub windows: Vec<[u8; 2]>,
    /// Each call that has a landing pad, by its start and its end. The site's `pad` is an offset.
    pub sites: Vec<(u32, u32, Site)>,
}

#[derive(Default)]
pub(super) struct Code {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The largest of any function.
    pub alignment: u32,
    /// The rest is of the current function, which starts here.
    pub start: u32,
    pub labels: Vec<u32>,
    fixups: Vec<(u32, Label, Field)>,
    pub unwind: Unwind,
}

/// `dynasm!` calls these.
impl Code {
    #[inline]
    pub fn extend<const SIZE: usize>(&mut self, bytes: &[u8; SIZE]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn push(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    pub fn push_i8(&mut self, value: i8) {
        self.extend(&value.to_le_bytes());
    }

    #[inline]
    pub fn push_i16(&mut self, value: i16) {
        self.extend(&value.to_le_bytes());
    }

    #[inline]
    pub fn push_i32(&mut self, value: i32) {
        self.extend(&value.to_le_bytes());
    }

    #[inline]
    pub fn push_u32(&mut self, value: u32) {
        self.extend(&value.to_le_bytes());
    }

    #[inline]
    pub fn push_i64(&mut self, value: i64) {
        self.extend(&value.to_le_bytes());
    }
}

impl Code {
    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Forgets all from `offset` on.
    pub fn truncate(&mut self, offset: u32) {
        self.bytes.truncate(offset as usize);
        self.relocations.truncate(self.relocations.partition_point(|relocation| relocation.offset < offset));
    }

    pub fn begin_function(&mut self, alignment: u32, padding: u8) {
        let alignment = alignment.max(16);
        self.alignment = self.alignment.max(alignment);
        self.start = self.offset().next_multiple_of(alignment);
        self.bytes.resize(self.start as usize, padding);
    }

    pub fn begin_body(&mut self, labels: usize) {
        self.labels.clear();
        self.labels.resize(labels, 0);
        self.fixups.clear();
        self.unwind = Unwind::default();
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label as usize] = self.offset();
    }

    /// Makes the last 4 bytes refer to a label.
    pub fn refer(&mut self, label: Label, field: Field) {
        self.fixups.push((self.offset() - 4, label, field));
    }

    /// Makes the last 4 bytes refer to a symbol.
    pub fn relocate(&mut self, kind: RelocationKind, symbol: Symbol, addend: i64) {
        self.relocations.push(Relocation { offset: self.offset() - 4, kind, symbol, addend });
    }

    /// Notes how the instruction just emitted has changed the frame.
    pub fn describe(&mut self, change: CallFrameInstruction) {
        self.unwind.dwarf.push((self.offset() - self.start, change));
    }

    /// Adds bits to the 4 bytes at `offset`.
    pub fn patch(&mut self, offset: u32, bits: u32) {
        let field = &mut self.bytes[offset as usize..][..4];
        field.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, more)| *byte |= more);
    }

    /// Fills in the distance from `field`, at `offset`, to `target`. Returns false if that is too far.
    pub fn fill(&mut self, offset: u32, field: Field, target: u32) -> bool {
        let (bits, fits) = match field {
            Field::Word(origin) => (target.wrapping_sub(origin), true),
            Field::Instructions { bits, shift } => {
                let count = target.wrapping_sub(offset) as i32 / 4;
                ((count as u32 & ((1 << bits) - 1)) << shift, matches!(count >> (bits - 1), 0 | -1))
            }
        };
        self.patch(offset, bits);
        fits
    }

    /// Returns false if a branch cannot reach its label.
    pub fn resolve_labels(&mut self) -> bool {
        (0..self.fixups.len()).all(|index| {
            let (offset, label, field) = self.fixups[index];
            self.fill(offset, field, self.labels[label as usize])
        })
    }
}
