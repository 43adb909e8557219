//! Rewrites the relocations through which code reaches native thread-locals.
//!
//! Position-independent code passes the address of a GOT entry to `__tls_get_addr`, or to the function that
//! the entry's first word points at, and never looks further into it. So a descriptor of our own can take the
//! entry's place, with a plain relocation, and the instructions stay as they are.

use std::collections::HashMap;

use object::elf::{self, RelocationType, SHF_ALLOC, SectionFlags};

use super::block::{self, Block};
use super::initial_exec::Stubs;
use super::table::Table;
use super::{control_name, is_native, quoted};
use crate::base::platform::Arch;
use crate::link::elf::editor::{Editor, Place, Relocation};
use crate::link::elf::{Edited, Refusal};

/// `runtime::os::linux::descriptors` has these two.
const GET_ADDRESS: &[u8] = b"__orcjit_tls_get_address";
const RESOLVER: &[u8] = b"__orcjit_tls_resolver";

/// The name by which code asks for the start of its own module's block.
const MODULE_BASE: &[u8] = b"_TLS_MODULE_BASE_";

#[derive(Clone, Copy)]
enum Access {
    /// The argument of `__tls_get_addr`, with the plain relocation that computes it.
    GeneralDynamic(RelocationType),
    /// The same, for the start of the block.
    LocalDynamic(RelocationType),
    Descriptor(RelocationType),
    /// The variable's offset in the block.
    Offset(Field),
    InitialExec,
    /// The page of the GOT entry that an initial-exec load reads, which is no longer needed.
    InitialExecPage,
    /// A mark for linkers that shorten the code.
    Hint,
    LocalExec,
}

#[derive(Clone, Copy)]
enum Field {
    Bits32,
    Bits64,
    /// The immediate of an AArch64 `add`.
    High12,
    Low12,
}

fn classify(arch: Arch, kind: RelocationType) -> Option<Access> {
    use Access::*;
    use object::elf::*;
    Some(match arch {
        Arch::X86_64 => match kind {
            R_X86_64_TLSGD => GeneralDynamic(R_X86_64_PC32),
            R_X86_64_TLSLD => LocalDynamic(R_X86_64_PC32),
            R_X86_64_GOTPC32_TLSDESC | R_X86_64_CODE_4_GOTPC32_TLSDESC => Descriptor(R_X86_64_PC32),
            R_X86_64_TLSDESC_CALL => Hint,
            R_X86_64_DTPOFF32 => Offset(Field::Bits32),
            R_X86_64_DTPOFF64 => Offset(Field::Bits64),
            R_X86_64_GOTTPOFF => InitialExec,
            R_X86_64_TPOFF32 | R_X86_64_TPOFF64 => LocalExec,
            _ => return None,
        },
        Arch::AArch64 => match kind {
            R_AARCH64_TLSGD_ADR_PAGE21 => GeneralDynamic(R_AARCH64_ADR_PREL_PG_HI21),
            R_AARCH64_TLSGD_ADD_LO12_NC => GeneralDynamic(R_AARCH64_ADD_ABS_LO12_NC),
            R_AARCH64_TLSLD_ADR_PAGE21 => LocalDynamic(R_AARCH64_ADR_PREL_PG_HI21),
            R_AARCH64_TLSLD_ADD_LO12_NC => LocalDynamic(R_AARCH64_ADD_ABS_LO12_NC),
            R_AARCH64_TLSDESC_ADR_PAGE21 => Descriptor(R_AARCH64_ADR_PREL_PG_HI21),
            R_AARCH64_TLSDESC_LD64_LO12 => Descriptor(R_AARCH64_LDST64_ABS_LO12_NC),
            R_AARCH64_TLSDESC_ADD_LO12 => Descriptor(R_AARCH64_ADD_ABS_LO12_NC),
            R_AARCH64_TLSDESC_CALL => Hint,
            R_AARCH64_TLSLD_ADD_DTPREL_HI12 => Offset(Field::High12),
            R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC => Offset(Field::Low12),
            R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => InitialExecPage,
            R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => InitialExec,
            R_AARCH64_TLSLE_LDST128_TPREL_LO12 | R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC => LocalExec,
            _ if (R_AARCH64_TLSLE_MOVW_TPREL_G2..=R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC).contains(&kind) => {
                LocalExec
            }
            _ => return None,
        },
    })
}

/// The global variables that an object's loaded sections reach by their offset in the block.
pub(super) fn used_by_offset(arch: Arch, editor: &mut Editor<'_>) -> Edited<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    for (table, patched) in editor.relocation_tables()? {
        if editor.sections[patched].has(SHF_ALLOC) {
            for relocation in editor.relocations(table)? {
                let symbol = &editor.symbols[relocation.symbol];
                if matches!(classify(arch, relocation.kind), Some(Access::Offset(_))) && symbol.is_global() {
                    names.push(symbol.name.to_vec());
                }
            }
        }
    }
    Ok(names)
}

pub(super) fn rewrite(arch: Arch, editor: &mut Editor<'_>, object: usize, block: &mut Block) -> Edited {
    let tables = editor.relocation_tables()?;
    let mut rewriter = Rewriter { arch, editor, object, block, descriptors: None, known: HashMap::new() };
    tables.into_iter().try_for_each(|(table, patched)| rewriter.rewrite_table(table, patched))?;
    rewriter.descriptors.into_iter().for_each(|descriptors| descriptors.finish(editor));
    Ok(())
}

struct Rewriter<'e, 'a> {
    arch: Arch,
    editor: &'e mut Editor<'a>,
    object: usize,
    block: &'e mut Block,
    descriptors: Option<Table>,
    /// Where each descriptor is, by its control variable's symbol and its offset.
    known: HashMap<(usize, u64), u64>,
}

impl Rewriter<'_, '_> {
    fn rewrite_table(&mut self, table: usize, patched: usize) -> Edited {
        let (mut kept, mut stubs, mut calls_loader) = (Vec::new(), None, false);
        for relocation in self.editor.relocations(table)? {
            let symbol = &self.editor.symbols[relocation.symbol];
            if !is_native(self.editor, symbol) {
                kept.push(relocation);
                continue;
            }
            // JITLink reads the relocations of debug info too, though it never applies them.
            if !self.editor.sections[patched].has(SHF_ALLOC) || relocation.kind.0 == 0 {
                continue;
            }
            let refuse = |how: &str| {
                let name = if symbol.name.is_empty() { "with no name".into() } else { quoted(&symbol.name) };
                Refusal(format!("it reaches the thread-local {name} {how}"))
            };
            let Some(access) = classify(self.arch, relocation.kind) else {
                return Err(refuse(&format!(
                    "by a relocation of type {}, which is not supported\nhelp: compile it with -fPIC, for the small code model",
                    relocation.kind.0
                )));
            };
            // On x86-64 the addend is the distance to the instruction's end. On AArch64 it is within the variable.
            let (bias, within) = match self.arch {
                Arch::X86_64 => (relocation.addend, 0),
                Arch::AArch64 => (0, relocation.addend),
            };
            match access {
                Access::GeneralDynamic(kind) | Access::LocalDynamic(kind) | Access::Descriptor(kind) => {
                    calls_loader |= !matches!(access, Access::Descriptor(_));
                    let (symbol, offset) = match access {
                        Access::LocalDynamic(_) => self.descriptor_in_block(0),
                        _ => self.descriptor(relocation.symbol, within)?,
                    };
                    kept.push(Relocation { kind, symbol, addend: bias.wrapping_add(offset), ..relocation });
                }
                Access::Offset(field) => self.write_offset(patched, relocation, field)?,
                Access::InitialExec => {
                    let descriptor = self.descriptor(relocation.symbol, within)?;
                    let stubs = stubs.get_or_insert_with(|| Stubs::new(self.arch, self.editor, patched));
                    kept.push(stubs.divert(self.editor, relocation.offset, descriptor)?);
                }
                Access::InitialExecPage => {
                    const NOP: u32 = 0xd503_201f;
                    *self.editor.field(patched, relocation.offset)? = NOP.to_le_bytes();
                }
                Access::Hint => {}
                Access::LocalExec => {
                    return Err(refuse(
                        "by the local-exec model, which only an executable can use\nhelp: compile it with -fPIC, and without -ftls-model=local-exec",
                    ));
                }
            }
        }
        for Relocation { symbol, .. } in kept.iter_mut().filter(|_| calls_loader) {
            if *self.editor.symbols[*symbol].name == *b"__tls_get_addr" {
                *symbol = self.editor.import(GET_ADDRESS, false);
            }
        }
        self.editor.set_relocations(table, &kept);
        stubs.into_iter().for_each(|stubs| stubs.finish(self.editor));
        Ok(())
    }

    /// The descriptor of a place `within` a variable, as a symbol and an addend.
    fn descriptor(&mut self, variable: usize, within: i64) -> Edited<(usize, i64)> {
        let symbol = &self.editor.symbols[variable];
        Ok(if *symbol.name == *MODULE_BASE {
            self.descriptor_in_block(within as u64)
        } else if symbol.is_global() {
            let is_weak = symbol.binding == elf::STB_WEAK && symbol.place == Place::Undefined;
            let control = self.editor.import(&control_name(&symbol.name), is_weak);
            self.descriptor_of(control, within as u64)
        } else {
            let offset = self.block.place(self.editor, self.object, variable)?;
            self.descriptor_in_block(offset.wrapping_add_signed(within))
        })
    }

    fn descriptor_in_block(&mut self, offset: u64) -> (usize, i64) {
        let block = self.editor.import(block::NAME, false);
        self.descriptor_of(block, offset)
    }

    /// The layout is mirrored in `runtime::os::linux::descriptors`.
    fn descriptor_of(&mut self, control: usize, offset: u64) -> (usize, i64) {
        let new_table = || Table::new(self.arch, self.editor, b"$tls.descriptors", SectionFlags(0));
        let table = self.descriptors.get_or_insert_with(new_table);
        let position = self.known.entry((control, offset)).or_insert_with(|| {
            let position = table.size();
            table.pointer(self.editor.import(RESOLVER, false), 0);
            table.pointer(control, 0);
            table.words(&[offset]);
            position
        });
        (table.start, *position as i64)
    }

    fn write_offset(&mut self, patched: usize, relocation: Relocation, field: Field) -> Edited {
        let symbol = &self.editor.symbols[relocation.symbol];
        let start = if *symbol.name == *MODULE_BASE {
            0
        } else if symbol.is_global() {
            self.block.offset_of(&symbol.name).ok_or_else(|| {
                Refusal(format!(
                    "it reaches the thread-local {} by the local-dynamic model, and no input of this module defines it\n\
                     help: add the definition with it, or declare it with default visibility and the default model",
                    quoted(&symbol.name)
                ))
            })?
        } else {
            self.block.place(self.editor, self.object, relocation.symbol)?
        };
        let offset = start.wrapping_add_signed(relocation.addend);
        let too_far = || Refusal(format!("its code cannot hold a thread-local's offset of {offset:#x}"));
        match field {
            Field::Bits64 => *self.editor.field(patched, relocation.offset)? = offset.to_le_bytes(),
            Field::Bits32 => {
                let narrow = i32::try_from(offset as i64).map_err(|_| too_far())?;
                *self.editor.field(patched, relocation.offset)? = narrow.to_le_bytes();
            }
            Field::High12 if offset >> 24 != 0 => return Err(too_far()),
            Field::High12 | Field::Low12 => {
                let bits = if matches!(field, Field::High12) { offset >> 12 } else { offset & 0xfff };
                let add = self.editor.field(patched, relocation.offset)?;
                *add = (u32::from_le_bytes(*add) & !(0xfff << 10) | (bits as u32) << 10).to_le_bytes();
            }
        }
        Ok(())
    }
}
