//! COMDAT groups: the first of each signature is kept, whatever its members' linkage.

use std::collections::HashSet;

use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};

use super::editor::{Editor, Place, View};
use super::{Edited, Refusal, sections};

/// Adds an object's signatures to those that are `taken`. Returns the sections of the groups that came too late.
pub(super) fn claim<'a>(view: &View<'a>, taken: &mut HashSet<&'a [u8]>) -> Edited<Vec<usize>> {
    let (mut lost, mut own) = (Vec::new(), Vec::new());
    for (index, section) in view.sections.enumerate() {
        let (signature, members) = match section.group(LE, view.bytes)? {
            Some((flags, members)) if flags.contains(elf::GRP_COMDAT) => (
                signature(view, SymbolIndex(section.sh_info(LE) as usize))?,
                members.iter().map(|member| member.get(LE) as usize).collect(),
            ),
            // Before there were groups, such a section was one by itself.
            _ => match view.sections.section_name(LE, section)? {
                name if name.starts_with(b".gnu.linkonce.") => (name, vec![index.0]),
                _ => continue,
            },
        };
        if taken.contains(signature) { lost.extend(members) } else { own.push(signature) }
    }
    taken.extend(own);
    if lost.iter().any(|&member| view.sections.section(SectionIndex(member)).is_err()) {
        return Err(Refusal::damage("a group has a member that does not exist"));
    }
    Ok(lost)
}

fn signature<'a>(view: &View<'a>, index: SymbolIndex) -> Edited<&'a [u8]> {
    let symbol = view.symbols.symbol(index)?;
    Ok(match view.symbols.symbol_section(LE, symbol, index)? {
        Some(section) if symbol.st_type() == elf::STT_SECTION => {
            view.sections.section_name(LE, view.sections.section(section)?)?
        }
        _ => view.symbols.symbol_name(LE, symbol)?,
    })
}

/// Makes the sections' definitions give way, and takes the sections out of lists such as `.init_array`.
///
/// They are not removed, since the rest of the object may refer to their local symbols. The table of a
/// tiered module's quick code does.
pub(super) fn discard(editor: &mut Editor<'_>, lost: &[usize]) {
    let mut is_lost = vec![false; editor.sections.len()];
    for &section in lost {
        is_lost[section] = true;
        sections::make_optional(&mut editor.sections[section]);
    }
    for symbol in editor.symbols.iter_mut().filter(|symbol| symbol.is_global()) {
        if matches!(symbol.place, Place::Section(section) if is_lost[section]) {
            symbol.binding = elf::STB_WEAK;
        }
    }
}
