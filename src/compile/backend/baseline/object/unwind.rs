//! Unwind tables: DWARF's for ELF and Mach-O, and Windows's own.

use gimli::write::{
    Address, CallFrameInstruction, CieId, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry,
    FrameTable, RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{AArch64, DwEhPe, Encoding, Format, LittleEndian, X86_64};

use super::{Draft, Fixup, Section, Target};
use crate::base::platform::{Arch, Os};
use crate::compile::backend::baseline::code::{RelocationKind, Unwind};
use crate::compile::backend::baseline::symbols::Symbol;

const RELATIVE: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
pub(super) const INDIRECT: DwEhPe = DwEhPe(RELATIVE.0 | gimli::DW_EH_PE_indirect.0);

/// gimli's numbers for the two sections that frames refer to. All others are [`Symbol`]s.
const TEXT: usize = usize::MAX;
const EXCEPTIONS: usize = usize::MAX - 1;

#[derive(Default)]
pub(super) struct Frames {
    table: FrameTable,
    /// The CIE for each pointer to a personality.
    common: Vec<(Option<Symbol>, CieId)>,
}

struct FrameWriter(EndianVec<LittleEndian>, Vec<Fixup>);

impl RelocateWriter for FrameWriter {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, Relocation { offset, target, addend, .. }: Relocation) {
        let target = match target {
            RelocationTarget::Symbol(TEXT) => Target::Section(Section::Text),
            RelocationTarget::Symbol(EXCEPTIONS) => Target::Section(Section::Exceptions),
            RelocationTarget::Symbol(symbol) => Target::Symbol(symbol as Symbol),
            RelocationTarget::Section(_) => unreachable!("`.eh_frame` refers to no DWARF section"),
        };
        self.1.push(Fixup { offset: offset as u32, kind: RelocationKind::Relative, target, addend });
    }
}

/// The state of a frame at a function's first instruction.
fn common_entry(arch: Arch, personality: Option<Symbol>) -> CommonInformationEntry {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
    let mut entry = CommonInformationEntry::new(
        encoding,
        1,
        -8,
        if arch == Arch::X86_64 { X86_64::RA } else { AArch64::X30 },
    );
    match arch {
        Arch::X86_64 => {
            entry.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
            entry.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
        }
        Arch::AArch64 => entry.add_instruction(CallFrameInstruction::Cfa(AArch64::SP, 0)),
    }
    entry.fde_address_encoding = RELATIVE;
    entry.personality =
        personality.map(|pointer| (INDIRECT, Address::Symbol { symbol: pointer as usize, addend: 0 }));
    entry.lsda_encoding = personality.map(|_| RELATIVE);
    entry
}

impl Draft {
    /// `handler` is a pointer to the personality, and the offset of the function's table for it.
    pub(super) fn add_frame(
        &mut self,
        (start, size): (u32, u32),
        unwind: Unwind,
        handler: Option<(Symbol, u32)>,
    ) {
        if self.platform.os == Os::Windows {
            return self.add_windows_frame((start, size), &unwind.windows);
        }
        let (Frames { table, common }, personality) =
            (&mut self.frames, handler.map(|(personality, _)| personality));
        let cie = common.iter().find(|(known, _)| *known == personality).map(|&(_, cie)| cie).unwrap_or_else(
            || {
                let cie = table.add_cie(common_entry(self.platform.arch, personality));
                common.push((personality, cie));
                cie
            },
        );
        let mut entry =
            FrameDescriptionEntry::new(Address::Symbol { symbol: TEXT, addend: start.into() }, size);
        entry.lsda = handler.map(|(_, offset)| Address::Symbol { symbol: EXCEPTIONS, addend: offset.into() });
        // A change that follows the last instruction describes nothing.
        let changes = unwind.dwarf.into_iter().filter(|&(offset, _)| offset < size);
        changes.for_each(|(offset, change)| entry.add_instruction(offset, change));
        table.add_fde(cie, entry);
    }

    /// An `UNWIND_INFO` and its `RUNTIME_FUNCTION`.
    fn add_windows_frame(&mut self, (start, size): (u32, u32), codes: &[[u8; 2]]) {
        const VERSION: u8 = 1;
        const RBP: u8 = 5;
        let info = self.section(Section::FrameCodes, 4);
        let (offset, prologue_size) = (info.size, codes.last().map_or(0, |[end, _]| *end));
        info.extend(&[VERSION, prologue_size, codes.len() as u8, RBP]);
        codes.iter().rev().for_each(|code| info.extend(code));
        info.size = info.size.next_multiple_of(4);
        let functions = self.section(Section::Frames, 4);
        for (section, offset) in
            [(Section::Text, start), (Section::Text, start + size), (Section::FrameCodes, offset)]
        {
            functions.refer(RelocationKind::FromImageBase, Target::Section(section), offset.into());
        }
    }

    pub(super) fn finish_frames(&mut self) {
        if self.frames.table.fde_count() > 0 {
            let mut out = EhFrame(FrameWriter(EndianVec::new(LittleEndian), Vec::new()));
            self.frames.table.write_eh_frame(&mut out).expect("the encoders' offsets are multiples of 8");
            let (FrameWriter(bytes, fixups), frames) = (out.0, self.section(Section::Frames, 8));
            frames.extend(bytes.slice());
            frames.fixups = fixups;
        }
    }
}
