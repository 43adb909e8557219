//! Places variables, aliases, and the lists of constructors and destructors.

use super::{Draft, Fixup, Place, Section, Target};
use crate::base::platform::Os;
use crate::compile::backend::baseline::code::RelocationKind;
use crate::compile::backend::baseline::scope::LARGEST_ALIGNMENT;
use crate::compile::backend::baseline::symbols::Symbol;
use crate::compile::job::Company;
use crate::ffi::decoded::{Binding, Content, Decoder, Global, GlobalKind, Globals, Reason, Reference};
use crate::prepare;

/// With more, the module is LLVM's, and so meets the limits that are checked on its behalf.
const MOST_DATA: u64 = 1 << 30;

pub(super) const DEFAULT_PRIORITY: u16 = u16::MAX;

/// Whether a variable only informs the compiler.
pub(super) fn is_metadata(global: &Global<'_>) -> bool {
    global.section() == b"llvm.metadata"
}

impl Draft {
    /// Follows the functions, whose labels data may hold. What is not placed is left to LLVM.
    pub fn add_data(
        &mut self,
        globals: &Globals<'_>,
        decoder: &mut Decoder<'_>,
        company: Company,
    ) -> Result<(), Reason> {
        let (definitions, mut total) =
            ((0..).zip(globals.iter()).filter(|(_, global)| !global.is_import()), 0_u64);
        for (index, global) in definitions.clone().filter(|(_, global)| global.kind == GlobalKind::Variable) {
            match global.name() {
                b"llvm.used" | b"llvm.compiler.used" => continue,
                b"llvm.global_ctors" | b"llvm.global_dtors" => {
                    let content = decoder.content(index).ok_or(Reason::Module)?;
                    self.add_list(globals, global, &content, company).ok_or(Reason::Module)?;
                    continue;
                }
                _ if is_metadata(global) => continue,
                name if name.starts_with(b"llvm.") || global.binding == Binding::Appending => {
                    return Err(Reason::Module);
                }
                _ => {}
            }
            total = total.saturating_add(global.size).saturating_add(global.alignment + 32);
            if total > MOST_DATA {
                return Err(Reason::Size);
            }
            // Only a linker can tell which of several common definitions is the largest.
            let is_plain = global.section().is_empty()
                && global.alignment <= LARGEST_ALIGNMENT
                && (global.binding != Binding::Common || company == Company::Alone);
            // A table of labels goes where their function has gone.
            let has_our_labels = |content: &Content<'_>| {
                let mut labels = content.references.iter().filter(|reference| reference.block().is_some());
                labels.all(|label| self.offset_of(label.global).is_some())
            };
            if let Some(content) = is_plain.then(|| decoder.content(index)).flatten().filter(has_our_labels) {
                self.places[index as usize] = Some(self.add_variable(global, &content));
            }
        }
        definitions
            .filter(|(_, global)| global.kind == GlobalKind::Alias)
            .try_for_each(|(index, _)| self.add_alias(globals, decoder, index).ok_or(Reason::Module))
    }

    fn fixup(&self, start: u32, reference: &Reference) -> Fixup {
        let (target, offset) = match reference.block() {
            None => (Target::Symbol(reference.global), 0),
            Some(block) => (Target::Section(Section::Text), self.labels[&(reference.global, block)]),
        };
        let addend = reference.addend.wrapping_add(offset.into());
        Fixup { offset: start + reference.offset as u32, kind: RelocationKind::of(reference), target, addend }
    }

    fn add_variable(&mut self, global: &Global<'_>, content: &Content<'_>) -> Place {
        let options = (self.platform.os == Os::Windows)
            .then(|| prepare::stdio_options(global.name()))
            .flatten()
            .map(u64::to_le_bytes);
        let data = options.as_ref().map_or(content.data.get(), |options| options);
        // Distinct variables have distinct addresses, even if they are empty.
        let (size, alignment) = (global.size.max(1) as u32, global.alignment as u32);
        let is_zero = data.is_empty();
        let section = match global.is_constant || global.is_thread_local {
            true if content.references.is_empty() => Section::Constants,
            true => Section::Pointers,
            false if is_zero => Section::Zeroes,
            false => Section::Data,
        };
        let place = match global.is_thread_local && is_zero {
            true => None,
            false => {
                let offset = self.section(section, alignment).size;
                let fixups: Vec<_> =
                    content.references.iter().map(|reference| self.fixup(offset, reference)).collect();
                let contents = self.section(section, 1);
                contents.extend(&data[..data.len().min(size as usize)]);
                contents.size = offset + size;
                contents.fixups.extend(fixups);
                Some(Place { section, offset, size })
            }
        };
        place.filter(|_| !global.is_thread_local).unwrap_or_else(|| self.add_control(global, place))
    }

    /// An emulated thread-local's control variable: its size, its alignment, a word for the runtime, and the
    /// address of its first value or null.
    fn add_control(&mut self, global: &Global<'_>, template: Option<Place>) -> Place {
        let data = self.section(Section::Data, 8);
        let offset = data.size;
        data.extend([global.size, global.alignment, 0].map(u64::to_le_bytes).as_flattened());
        match template {
            Some(place) => {
                data.refer(RelocationKind::Absolute, Target::Section(place.section), place.offset.into())
            }
            None => data.extend(&[0; 8]),
        }
        Place { section: Section::Data, offset, size: 32 }
    }

    /// An alias of what is left to LLVM is left too.
    fn add_alias(&mut self, globals: &Globals<'_>, decoder: &mut Decoder<'_>, alias: Symbol) -> Option<()> {
        let (mut base, mut offset) = (alias, 0_i64);
        while globals[base as usize].kind == GlobalKind::Alias && !globals[base as usize].is_import() {
            let content = decoder.content(base)?;
            let reference = content.references.first().filter(|reference| reference.block().is_none())?;
            (base, offset) = (reference.global, offset.checked_add(reference.addend)?);
        }
        let global = &globals[alias as usize];
        if global.is_thread_local || globals[base as usize].is_import() {
            return None;
        }
        if let Some(place) = self.places[base as usize] {
            let offset = u32::try_from(offset).ok().filter(|&offset| offset < place.size)?;
            let rest = place.size - offset;
            let size =
                if place.section == Section::Text { rest } else { global.size.min(rest.into()) as u32 };
            self.places[alias as usize] = Some(Place { offset: place.offset + offset, size, ..place });
        }
        Some(())
    }

    /// Each entry is a priority, a function, and a global with whose group the entry is kept or dropped.
    fn add_list(
        &mut self,
        globals: &Globals<'_>,
        list: &Global<'_>,
        content: &Content<'_>,
        company: Company,
    ) -> Option<()> {
        const ENTRY: u64 = 24;
        let (mut references, mut entries) = (content.references.iter().peekable(), Vec::new());
        for start in (0..list.size).step_by(ENTRY as usize) {
            let mut field = |offset| {
                references.next_if(|reference| reference.offset == start + offset && reference.addend == 0)
            };
            let (function, key) = (field(8)?.global, field(16).map(|key| &globals[key.global as usize]));
            let priority = u32::from_le_bytes(*content.data.get().get(start as usize..)?.first_chunk()?);
            match key {
                Some(key) if key.is_import() => {}
                Some(_) if company != Company::Alone => return None,
                _ => entries.push((u16::try_from(priority).unwrap_or(DEFAULT_PRIORITY), function)),
            }
        }
        entries.sort_by_key(|&(priority, _)| priority);
        for (priority, function) in entries {
            let section = match (self.platform.os, list.name() == b"llvm.global_ctors") {
                (Os::Mac, true) => Section::Constructors(DEFAULT_PRIORITY),
                // Mach-O has no list of destructors, so LLVM writes functions that register them.
                (Os::Mac, false) => return None,
                (_, true) => Section::Constructors(priority),
                (_, false) => Section::Destructors(priority),
            };
            self.section(section, 8).refer(RelocationKind::Absolute, Target::Symbol(function), 0);
        }
        references.next().is_none().then_some(())
    }
}
