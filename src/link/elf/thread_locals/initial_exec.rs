//! The initial-exec model, in which code loads a variable's distance from the thread pointer out of the GOT.
//!
//! Our distance differs between threads, so each load becomes a jump to a stub that asks the variable's
//! descriptor. The compiler expects no call there: a stub keeps every other register, the flags and the red zone.

use object::elf::{self, SHF_EXECINSTR};

use super::table::Table;
use crate::base::platform::Arch;
use crate::link::elf::editor::{Editor, Place, Relocation, Symbol};
use crate::link::elf::{Edited, Refusal, sections};

/// The stubs for the loads in one section.
pub(super) struct Stubs {
    arch: Arch,
    code: Table,
    patched: usize,
    /// A symbol at the start of `patched`.
    home: usize,
}

fn unknown_instruction() -> Refusal {
    Refusal(
        "it uses the initial-exec model of thread-locals in an instruction that is not supported\n\
         help: compile it with -fPIC, and without -ftls-model=initial-exec"
            .into(),
    )
}

impl Stubs {
    pub fn new(arch: Arch, editor: &mut Editor<'_>, patched: usize) -> Self {
        let code = Table::new(arch, editor, b"", SHF_EXECINSTR);
        // The stubs refer to their section, and must not keep it if its group has lost.
        sections::make_optional(&mut editor.sections[code.section]);
        Self { arch, code, patched, home: editor.add_symbol(Symbol::at(Place::Section(patched))) }
    }

    /// Replaces the load whose relocation is at `offset`, and returns the relocation of the jump.
    pub fn divert(
        &mut self,
        editor: &mut Editor<'_>,
        offset: u64,
        descriptor: (usize, i64),
    ) -> Edited<Relocation> {
        match self.arch {
            Arch::X86_64 => self.divert_x86(editor, offset, descriptor),
            Arch::AArch64 => self.divert_aarch64(editor, offset, descriptor),
        }
    }

    fn divert_x86(
        &mut self,
        editor: &mut Editor<'_>,
        offset: u64,
        descriptor: (usize, i64),
    ) -> Edited<Relocation> {
        const MOV: u8 = 0x8b;
        const ADD: u8 = 0x03;
        let start = offset.wrapping_sub(3);
        let site = editor.field::<7>(self.patched, start)?;
        let [rex @ (0x48 | 0x4c), opcode @ (MOV | ADD), operands, ..] = *site else {
            return Err(unknown_instruction());
        };
        *site = [0xe9, 0, 0, 0, 0, 0x66, 0x90]; // jmp stub; nop
        let (stub, code) = (self.code.size() as i64, &mut self.code);
        code.bytes(&[0x48, 0x8d, 0xa4, 0x24, 0x78, 0xff, 0xff, 0xff]); // lea -136(%rsp), %rsp
        code.bytes(&[0x50, 0x9c]); // push %rax; pushf
        code.bytes(&[0x48, 0x8d, 0x05]); // lea descriptor(%rip), %rax
        code.relocated(&[0; 4], elf::R_X86_64_PC32, descriptor.0, descriptor.1 - 4);
        code.bytes(&[0xff, 0x10]); // call *(%rax)
        code.bytes(&[0x48, 0x89, 0x44, 0x24, 0x10]); // mov %rax, 16(%rsp)
        code.bytes(&[0x9d, 0x58]); // popf; pop %rax
        code.bytes(&[rex, opcode, operands & 0x38 | 4, 0x24]); // The instruction, from (%rsp).
        code.bytes(&[0x48, 0x8d, 0xa4, 0x24, 0x88, 0, 0, 0]); // lea 136(%rsp), %rsp
        code.bytes(&[0xe9]); // jmp back
        code.relocated(&[0; 4], elf::R_X86_64_PC32, self.home, start as i64 + 7 - 4);
        Ok(Relocation { offset: start + 1, kind: elf::R_X86_64_PC32, symbol: code.start, addend: stub - 4 })
    }

    fn divert_aarch64(
        &mut self,
        editor: &mut Editor<'_>,
        offset: u64,
        descriptor: (usize, i64),
    ) -> Edited<Relocation> {
        const B: [u8; 4] = 0x1400_0000_u32.to_le_bytes();
        let load = u32::from_le_bytes(std::mem::replace(editor.field(self.patched, offset)?, B));
        if load & 0xffc0_0000 != 0xf940_0000 {
            return Err(unknown_instruction());
        }
        let word = u32::to_le_bytes;
        let (stub, code) = (self.code.size() as i64, &mut self.code);
        code.bytes(&word(0xa9be_7be0)); // stp x0, x30, [sp, #-32]!
        code.relocated(&word(0x9000_0000), elf::R_AARCH64_ADR_PREL_PG_HI21, descriptor.0, descriptor.1); // adrp x0
        code.relocated(&word(0x9100_0000), elf::R_AARCH64_ADD_ABS_LO12_NC, descriptor.0, descriptor.1); // add x0, x0
        code.bytes(&word(0xf940_001e)); // ldr x30, [x0]
        code.bytes(&word(0xd63f_03c0)); // blr x30
        code.bytes(&word(0xf900_0be0)); // str x0, [sp, #16]
        code.bytes(&word(0xa940_7be0)); // ldp x0, x30, [sp]
        code.bytes(&word(0xf940_0be0 | load & 31)); // The load, from [sp, #16].
        code.bytes(&word(0x9100_83ff)); // add sp, sp, #32
        code.relocated(&B, elf::R_AARCH64_JUMP26, self.home, offset as i64 + 4);
        Ok(Relocation { offset, kind: elf::R_AARCH64_JUMP26, symbol: code.start, addend: stub })
    }

    pub fn finish(self, editor: &mut Editor<'_>) {
        self.code.finish(editor);
    }
}
