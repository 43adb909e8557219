//! Translates Mach-O's compact unwind records into a DWARF table, which every unwinder takes.
//!
//! clang's objects for Apple silicon have DWARF only for what the compact form cannot say. The
//! encodings are those of `<mach-o/compact_unwind_encoding.h>`.

use std::ops::Range;

use gimli::constants::{DW_CFA_def_cfa, DW_CFA_offset_extended, DW_EH_PE_absptr};

use crate::base::platform::Arch;

/// Where `shim/link/macho.cpp` puts the records.
pub(crate) const SECTION: &[u8] = b"$compact_unwind";

/// What ends a table for macOS: the terminator, bytes that are neither a CIE nor an FDE, and the
/// terminator again for whoever looks at the end. `shim/link/macho.cpp` writes the same.
///
/// Older versions of `__unw_add_dynamic_eh_frame_section`, LLVM 16's among them, take the terminator
/// for another CIE as long as the last one, and read on behind that until a record is malformed.
/// The filler can go when every supported macOS has the fix for
/// <https://github.com/llvm/llvm-project/issues/76957>.
pub(crate) const TRAILER: [u8; 64] = {
    let (mut bytes, mut index) = ([0; 64], 4);
    while index < bytes.len() - 4 {
        bytes[index] = 1;
        index += 1;
    }
    bytes
};

const RECORD_SIZE: usize = 32;

/// The layout of a function's frame where it makes calls.
#[derive(Debug, PartialEq)]
struct FrameLayout {
    /// The register and the offset that give the caller's stack pointer.
    base: (u8, u64),
    /// Each saved register, and how many words below that address it is.
    saved: Vec<(u8, u64)>,
}

fn field(encoding: u32, mask: u32) -> u64 {
    u64::from((encoding & mask) >> mask.trailing_zeros())
}

const MODE: u32 = 0x0f00_0000;

fn aarch64(encoding: u32) -> Option<FrameLayout> {
    const PAIRS: [(u32, u8); 9] =
        [(0, 19), (1, 21), (2, 23), (3, 25), (4, 27), (8, 72), (9, 74), (10, 76), (11, 78)];
    let (base, record) = match field(encoding, MODE) {
        2 => ((31, 16 * field(encoding, 0x00ff_f000)), &[][..]),
        4 => ((29, 16), &[30, 29][..]),
        _ => return None,
    };
    let pairs = PAIRS.iter().filter(|(bit, _)| encoding >> bit & 1 == 1);
    let registers = record.iter().copied().chain(pairs.flat_map(|&(_, first)| [first, first + 1]));
    Some(FrameLayout { base, saved: registers.zip(1..).collect() })
}

fn x86_64(encoding: u32, code: &[u8]) -> Option<FrameLayout> {
    const REGISTERS: [u8; 6] = [3, 12, 13, 14, 15, 6];
    const RBP: u8 = 6;
    const RSP: u8 = 7;
    let (mode, size) = (field(encoding, MODE), field(encoding, 0x00ff_0000));
    let mut saved = vec![(16, 1)];
    if mode == 1 {
        saved.push((RBP, 2));
        for slot in 0..5 {
            if let Some(number) = field(encoding, 7 << (3 * slot)).checked_sub(1) {
                saved.push((*REGISTERS.get(number as usize)?, (2 + size).checked_sub(slot)?));
            }
        }
        return Some(FrameLayout { base: (RBP, 16), saved });
    }
    let size = match mode {
        2 => 8 * size,
        // A large frame's size is the operand of the prologue's `sub`.
        3 => {
            let operand = u32::from_le_bytes(*code.get(size as usize..)?.first_chunk()?);
            u64::from(operand) + 8 * field(encoding, 0xe000)
        }
        _ => return None,
    };
    // The order of the pushes is a number whose digits each pick one of the registers left.
    let (count, mut order, mut left) = (field(encoding, 0x1c00), field(encoding, 0x3ff), REGISTERS.to_vec());
    for index in 0..count {
        let weight: u64 = (index + 1..count).map(|later| 6 - later).product();
        let digit = order.checked_div(weight).filter(|&digit| digit < left.len() as u64)?;
        saved.push((left.remove(digit as usize), 1 + count - index));
        order %= weight;
    }
    Some(FrameLayout { base: (RSP, size), saved })
}

/// Decodes a record's encoding. Returns `None` if it leaves the function to DWARF, or is invalid.
fn frame(arch: Arch, encoding: u32, code: &[u8]) -> Option<FrameLayout> {
    match arch {
        Arch::AArch64 => aarch64(encoding),
        Arch::X86_64 => x86_64(encoding, code),
    }
}

fn push_leb128(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn push_record(table: &mut Vec<u8>, parts: &[&[u8]]) {
    let mut body = parts.concat();
    body.resize((body.len() + 4).next_multiple_of(8) - 4, 0);
    table.extend((body.len() as u32).to_le_bytes());
    table.extend(body);
}

/// A terminated `.eh_frame` with absolute pointers, for the functions that are not `described`
/// already. `records` are linked, and `code` is their module's.
pub(super) fn translate(
    arch: Arch,
    records: &[u8],
    code: &[u8],
    described: impl Fn(usize) -> bool,
) -> Result<Vec<u8>, String> {
    const DATA_ALIGNMENT_MINUS_8: u8 = 0x78;
    let (return_address, absolute) = (if arch == Arch::AArch64 { 30 } else { 16 }, DW_EH_PE_absptr.0);
    let mut table = Vec::new();
    for record in records.as_chunks::<RECORD_SIZE>().0 {
        let word = |index: usize| record.as_chunks::<8>().0[index];
        let [start, shape] = [0, 1].map(|index| u64::from_le_bytes(word(index)));
        let (size, encoding, personality, lsda) = (shape as u32, (shape >> 32) as u32, word(2), word(3));
        if size == 0 || described(start as usize) {
            continue;
        }
        let offset = (start as usize).wrapping_sub(code.as_ptr() as usize);
        let within: Range<usize> = offset..offset.saturating_add(size as usize);
        let function = code.get(within).ok_or_else(|| {
            format!("an entry of its unwind table claims {size} bytes, which reach outside its code")
        })?;
        let Some(FrameLayout { base, saved }) = frame(arch, encoding, function) else { continue };

        let mut rules = vec![DW_CFA_def_cfa.0, base.0];
        push_leb128(&mut rules, base.1);
        for (register, words) in saved {
            rules.extend([DW_CFA_offset_extended.0, register]);
            push_leb128(&mut rules, words);
        }
        // Each function has a CIE of its own, since that is what holds the personality.
        let (cie, factors) = (table.len(), [1, DATA_ALIGNMENT_MINUS_8, return_address]);
        let extra = if personality == [0; 8] {
            push_record(&mut table, &[b"\0\0\0\0\x01zR\0", &factors, &[1, absolute]]);
            vec![0]
        } else {
            let head = b"\0\0\0\0\x01zPLR\0";
            push_record(&mut table, &[head, &factors, &[11, absolute], &personality, &[absolute; 2]]);
            [&[8][..], &lsda].concat()
        };
        let back = ((table.len() + 4 - cie) as u32).to_le_bytes();
        push_record(&mut table, &[&back, &word(0), &u64::from(size).to_le_bytes(), &extra, &rules]);
    }
    table.extend(TRAILER);
    Ok(table)
}

#[cfg(test)]
mod tests {
    use gimli::{BaseAddresses, CfaRule, CieOrFde, EhFrame, RegisterRule, UnwindContext, UnwindSection};
    use object::{Object, ObjectSection};

    use super::*;

    /// Compiles with clang, since orcjit's own compiler asks for more unwind information than the compact
    /// form can hold.
    fn compile(triple: &str, ir: &str) -> Vec<u8> {
        let source = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&source, ir).unwrap();
        let output = std::process::Command::new(format!("clang-{}", inkwell::support::get_llvm_version().0))
            .args(["-target", triple, "-femit-dwarf-unwind=always", "-w", "-c", "-o", "-", "-xir"])
            .arg(source.path())
            .output()
            .expect("this test needs the clang that scripts/setup installs");
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }

    /// The frames that each entry of a DWARF table goes through.
    fn rows(table: &[u8]) -> Vec<Vec<FrameLayout>> {
        let (section, bases) =
            (EhFrame::new(table, gimli::LittleEndian), BaseAddresses::default().set_eh_frame(0));
        let (mut records, mut all) = (section.entries(&bases), Vec::new());
        while let Some(record) = records.next().unwrap() {
            let CieOrFde::Fde(partial) = record else { continue };
            let (entry, mut context) =
                (partial.parse(EhFrame::cie_from_offset).unwrap(), UnwindContext::new());
            let (mut rows, mut frames) = (entry.rows(&section, &bases, &mut context).unwrap(), Vec::new());
            while let Some(row) = rows.next_row().unwrap() {
                let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { continue };
                let saved = row.registers().filter_map(|(register, rule)| match rule {
                    RegisterRule::Offset(offset) => Some((register.0 as u8, offset.unsigned_abs() / 8)),
                    _ => None,
                });
                let mut saved: Vec<_> = saved.collect();
                saved.sort_unstable();
                frames.push(FrameLayout { base: (register.0 as u8, offset as u64), saved });
            }
            all.push(frames);
        }
        all
    }

    #[test]
    fn translations_agree_with_the_dwarf_that_llvm_writes_for_the_same_functions() {
        let x86 = ["rbx", "r12", "r13", "r14", "r15", "rbp"];
        let arm = ["x19", "x22", "x27", "d8", "d11", "d14"];
        for (triple, arch, registers) in
            [("x86_64-apple-macosx11", Arch::X86_64, x86), ("arm64-apple-macosx", Arch::AArch64, arm)]
        {
            let mut ir = String::new();
            for (pointer, stack) in [("all", 48), ("none", 8), ("none", 400), ("none", 3000)] {
                for subset in 0..64 {
                    let used = (0..6).filter(|bit| subset >> bit & 1 == 1).map(|bit| registers[bit]);
                    let used = used.filter(|name| pointer == "none" || *name != "rbp");
                    let clobbers: String = used.map(|name| format!(",~{{{name}}}")).collect();
                    ir += &format!(
                        "define void @{pointer}{stack}_{subset}() noredzone uwtable(sync) \"frame-pointer\"=\"{pointer}\" {{
                           %p = alloca [{stack} x i8]  call void asm sideeffect \"\", \"r{clobbers}\"(ptr %p)  ret void }}\n"
                    );
                }
            }
            // For arm64, LLVM writes DWARF only if some function needs it.
            ir += "define void @last() uwtable { call void @all48_0()  ret void }";
            let object = compile(triple, &ir);
            let file = object::File::parse(&*object).unwrap();
            let [code, records, dwarf] = ["__text", "__compact_unwind", "__eh_frame"]
                .map(|name| file.section_by_name(name).unwrap().data().unwrap());
            let (mut compared, mut modes) = (0, std::collections::BTreeSet::new());
            for (record, theirs) in records.chunks(RECORD_SIZE).zip(rows(dwarf)) {
                // The function's start is relocated, as linking would do.
                let start = u64::from_le_bytes(*record.first_chunk().unwrap()) + code.as_ptr() as u64;
                let linked = [&start.to_le_bytes(), &record[8..]].concat();
                for ours in rows(&translate(arch, &linked, code, |_| false).unwrap()) {
                    assert!(theirs.contains(&ours[0]), "{triple}: {ours:?} is not among {theirs:?}");
                    compared += 1;
                    modes.insert(record[15] & 15);
                }
            }
            assert!(compared >= 128, "{triple}: {compared}");
            assert_eq!(Vec::from_iter(modes), if arch == Arch::X86_64 { &[1, 2, 3][..] } else { &[2, 4] });
        }
    }

    #[test]
    fn no_encoding_panics_and_no_record_reaches_outside_its_code() {
        let (mut random, code) = (fastrand::Rng::with_seed(18), [0; 64]);
        for _ in 0..20_000 {
            let encoding = random.u32(..) & 0xf7ff_ffff;
            let _ = [Arch::X86_64, Arch::AArch64].map(|arch| frame(arch, encoding, &code));
        }
        let record = [code.as_ptr() as u64, 0x0400_0000 << 32 | 65, 0, 0].map(u64::to_le_bytes).concat();
        assert!(
            translate(Arch::AArch64, &record, &code, |_| false).unwrap_err().contains("outside its code")
        );
    }
}
