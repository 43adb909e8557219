//! Joins the sections of one object that have one name. `shim/link/sections.cpp` joins those of several.
//!
//! JITLink's reader refuses such sections if their flags differ. It also orders them by address, which
//! compilers leave at 0.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SectionFlags};
use object::read::elf::SectionHeader;

use super::editor::{Editor, Section, View};

/// JITLink refuses blocks that overlap unless they are at 0, and the records of `.eh_frame` are just above that.
const FIRST_ADDRESS: u64 = 1 << 48;

/// Whether a loaded section has the name of another section.
pub(super) fn share_names(view: &View<'_>) -> bool {
    let mut names = Vec::from_iter(view.sections.iter().map(|section| {
        (
            view.sections.section_name(LE, section).unwrap_or_default(),
            section.sh_flags(LE).contains(SHF_ALLOC),
        )
    }));
    names.sort_unstable();
    names.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[1].1)
}

/// Renames a section so that it is only loaded if something that is loaded refers to it. The prefix is
/// mirrored in `shim/link/graph.h`.
pub(super) fn make_optional(section: &mut Section<'_>) {
    let name: &[u8] = match (section.has(SHF_EXECINSTR), section.has(SHF_WRITE)) {
        _ if !section.has(SHF_ALLOC) => return,
        (true, true) => b"$optional.code_and_data",
        (true, false) => b"$optional.code",
        (false, true) => b"$optional.data",
        (false, false) => b"$optional.constants",
    };
    section.name = name.into();
}

/// Gives the loaded sections of each name the permissions of them all, and addresses in the file's order.
pub(super) fn unify(editor: &mut Editor<'_>) {
    let mut by_name = HashMap::<_, (usize, SectionFlags)>::new();
    for section in editor.sections.iter().filter(|section| section.has(SHF_ALLOC)) {
        let (count, permissions) = by_name.entry(section.name.clone()).or_default();
        *count += 1;
        *permissions |= section.flags & (SHF_WRITE | SHF_EXECINSTR);
    }
    let mut next = FIRST_ADDRESS;
    for section in &mut editor.sections {
        let Some(&(count, permissions)) = by_name.get(&section.name) else { continue };
        if !section.has(SHF_ALLOC) {
            (section.name, section.flags) = (b"$unloaded".into(), SectionFlags(0));
        } else if count > 1 {
            section.address = next;
            next = next.saturating_add(section.size).saturating_add(1);
            match (permissions == SHF_WRITE | SHF_EXECINSTR, section.has(SHF_EXECINSTR)) {
                (false, _) => section.flags |= permissions,
                // No page is both, so the code stays apart, under the name that the shim would give it.
                (true, true) => section.name.to_mut().push(b'\''),
                (true, false) => section.flags |= SHF_WRITE,
            }
        }
    }
}
