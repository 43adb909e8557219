//! Writes a draft as ELF, Mach-O or COFF.

use std::borrow::Cow;

use object::write::{self, Mangling, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf, macho,
};

use super::data::DEFAULT_PRIORITY;
use super::{Draft, Fixup, Place, Section, Target};
use crate::base::platform::{Arch, Os, Platform};
use crate::compile::backend::baseline::code::{Relocation, RelocationKind};
use crate::compile::backend::baseline::symbols::{Extra, Symbol, Symbols};
use crate::compile::job::Company;
use crate::ffi::context::Module;
use crate::ffi::decoded::{Binding, Global};
use crate::ffi::metadata::Metadata;
use crate::prepare;
use crate::runtime::tls;

struct Writer {
    platform: Platform,
    object: Object<'static>,
    sections: Vec<(Section, SectionId)>,
    starts: Vec<(Section, SymbolId)>,
    /// How to refer to each [`Symbol`]: by one of the object's, and an offset from that.
    references: Vec<Option<(SymbolId, u32)>>,
    /// The text of COFF's `.drectve`.
    directives: Vec<u8>,
}

impl Draft {
    /// `promoted` tells which local globals the remainder knows too, by names with `marker`. `None` if the
    /// format cannot express something.
    pub fn write(
        self,
        module: &Module<'_>,
        symbols: &Symbols<'_>,
        (promoted, marker): (&[bool], &str),
        company: Company,
    ) -> Option<Vec<u8>> {
        let Self { platform, code, mut sections, places, is_used, .. } = self;
        let mut writer = Writer::new(platform);
        // JITLink needs a section, even if it is empty.
        let text = writer.add_section(Section::Text);
        writer.object.set_section_data(text, code.bytes, code.alignment.max(1).into());
        for (section, contents) in &mut sections {
            let id = writer.add_section(*section);
            if *section == Section::Zeroes {
                writer.object.append_section_bss(id, contents.size.into(), contents.alignment.into());
            } else {
                contents.bytes.resize(contents.size as usize, 0);
                writer.object.set_section_data(
                    id,
                    std::mem::take(&mut contents.bytes),
                    contents.alignment.into(),
                );
            }
        }
        for (index, (place, is_used)) in places.into_iter().zip(is_used).enumerate() {
            let reference = (place.is_some() || is_used).then(|| match symbols.get(index as Symbol) {
                Ok(global) if promoted.get(index) == Some(&true) => {
                    let own = global.name().strip_prefix(b"\x01").unwrap_or(global.name());
                    let name = [b"_", own, marker.as_bytes(), index.to_string().as_bytes()].concat();
                    writer.add_global(global, &name, (Binding::Strong, true), place)
                }
                Ok(global) => {
                    writer.add_global(global, global.name(), (global.binding, global.is_hidden), place)
                }
                Err(Extra::Library(name)) => {
                    writer.add_symbol(name.as_bytes(), (Binding::Import, false), None)
                }
                Err(Extra::Pointer(_)) => writer.add_symbol(b"", (Binding::Local, false), place),
            });
            writer.references.push(reference);
        }
        for Relocation { offset, kind, symbol, addend } in code.relocations {
            writer.relocate(Section::Text, Fixup { offset, kind, target: Target::Symbol(symbol), addend })?;
        }
        for (section, contents) in sections {
            contents.fixups.into_iter().try_for_each(|fixup| writer.relocate(section, fixup))?;
        }
        writer.finish(module, company)
    }
}

/// The section for a priority in one of the lists of Microsoft's start-up code, which runs them in the order of
/// their names. 200 and 400 stand for `#pragma init_seg`'s `compiler` and `lib`.
fn windows_list(list: &str, priority: u16, default: &str) -> String {
    let rank = match priority {
        ..200 => format!("A{priority:05}"),
        200 => "C".into(),
        201..400 => format!("C{priority:05}"),
        400 => "L".into(),
        DEFAULT_PRIORITY => default.into(),
        _ => format!("T{priority:05}"),
    };
    format!(".CRT$X{list}{rank}")
}

impl Writer {
    fn new(platform: Platform) -> Self {
        let format = match platform.os {
            Os::Linux => BinaryFormat::Elf,
            Os::Mac => BinaryFormat::MachO,
            Os::Windows => BinaryFormat::Coff,
        };
        let architecture =
            if platform.arch == Arch::X86_64 { Architecture::X86_64 } else { Architecture::Aarch64 };
        let mut object = Object::new(format, architecture, Endianness::Little);
        object.set_mangling(Mangling::None);
        Self {
            platform,
            object,
            sections: Vec::new(),
            starts: Vec::new(),
            references: Vec::new(),
            directives: Vec::new(),
        }
    }

    fn add_section(&mut self, section: Section) -> SectionId {
        let object = &mut self.object;
        let mut named = |segment: &str, name: &str, kind, flags| {
            let id = object.add_section(segment.into(), name.into(), kind);
            object.section_mut(id).flags = flags;
            id
        };
        let mut constant =
            |segment, name: &str| named(segment, name, SectionKind::ReadOnlyData, SectionFlags::None);
        let id = match (section, self.platform.os) {
            (Section::Text, _) => object.section_id(StandardSection::Text),
            (Section::Constants, _) => object.section_id(StandardSection::ReadOnlyData),
            (Section::Pointers, Os::Windows) => constant("", ".rdata$pointers"),
            (Section::Pointers, _) => object.section_id(StandardSection::ReadOnlyDataWithRel),
            (Section::Data, _) => object.section_id(StandardSection::Data),
            (Section::Zeroes, _) => object.section_id(StandardSection::UninitializedData),
            (Section::Exceptions, Os::Mac) => constant("__TEXT", "__gcc_except_tab"),
            (Section::Exceptions, _) => constant("", ".gcc_except_table"),
            (Section::Frames, Os::Windows) => constant("", ".pdata"),
            (Section::Frames, _) => object.section_id(StandardSection::EhFrame),
            (Section::FrameCodes, _) => constant("", ".xdata"),
            (Section::Constructors(priority), Os::Windows) => constant("", &windows_list("C", priority, "U")),
            (Section::Destructors(priority), Os::Windows) => constant("", &windows_list("T", priority, "X")),
            (Section::Constructors(_), Os::Mac) => {
                let flags =
                    SectionFlags::MachO { flags: macho::S_MOD_INIT_FUNC_POINTERS.into(), reserved2: 0 };
                named("__DATA", "__mod_init_func", SectionKind::Data, flags)
            }
            (Section::Constructors(priority) | Section::Destructors(priority), _) => {
                let (name, sh_type) = match section {
                    Section::Constructors(_) => (".init_array", elf::SHT_INIT_ARRAY),
                    _ => (".fini_array", elf::SHT_FINI_ARRAY),
                };
                let name =
                    if priority == DEFAULT_PRIORITY { name.into() } else { format!("{name}.{priority}") };
                named(
                    "",
                    &name,
                    SectionKind::Data,
                    SectionFlags::Elf { sh_type, sh_flags: elf::SHF_ALLOC | elf::SHF_WRITE },
                )
            }
        };
        self.sections.push((section, id));
        id
    }

    fn id_of(&self, section: Section) -> SectionId {
        self.sections
            .iter()
            .find(|(known, _)| *known == section)
            .expect("only sections with contents are referred to")
            .1
    }

    /// A symbol at a section's start. A Mach-O relocation cannot subtract a section itself.
    fn start_of(&mut self, section: Section) -> SymbolId {
        if let Some(&(_, start)) = self.starts.iter().find(|(known, _)| *known == section) {
            return start;
        }
        let (name, place) = (format!("\x01ltmp{}", self.starts.len()), Place { section, offset: 0, size: 0 });
        let (start, _) = self.add_symbol(name.as_bytes(), (Binding::Local, false), Some(place));
        self.starts.push((section, start));
        start
    }

    fn add_global(
        &mut self,
        global: &Global<'_>,
        name: &[u8],
        linkage: (Binding, bool),
        place: Option<Place>,
    ) -> (SymbolId, u32) {
        let name: Cow<'_, [u8]> =
            if global.is_thread_local { [tls::PREFIX, name].concat().into() } else { name.into() };
        self.add_symbol(&name, linkage, place)
    }

    /// `name` is as IR has it.
    fn add_symbol(
        &mut self,
        name: &[u8],
        (binding, is_hidden): (Binding, bool),
        place: Option<Place>,
    ) -> (SymbolId, u32) {
        let (os, is_local) = (self.platform.os, binding == Binding::Local);
        let is_code = place.is_some_and(|place| place.section == Section::Text);
        // Literals are many, and nothing asks for their names. But Mach-O's addends have only 24 bits.
        if let Some(place) = place.filter(|_| {
            is_local && !is_code && os != Os::Mac && name.first().is_none_or(|&first| first == b'.')
        }) {
            return (self.object.section_symbol(self.id_of(place.section)), place.offset);
        }
        let name = match name {
            [] => format!("__unnamed.{}", self.references.len()).into(),
            [1, verbatim @ ..] => verbatim.to_vec(),
            _ if os == Os::Mac => [b"_", name].concat(),
            _ => name.to_vec(),
        };
        if os == Os::Windows && is_hidden && !is_local && place.is_some() {
            self.directives.extend([b" ", &*prepare::hiding_directive(&name)].concat());
        }
        // The name is set afterwards, which spares the library a map of all names.
        let id = self.object.add_symbol(write::Symbol {
            name: Vec::new(),
            value: place.map_or(0, |place| place.offset.into()),
            size: place.map_or(0, |place| place.size.into()),
            kind: if is_code { SymbolKind::Text } else { SymbolKind::Data },
            scope: match place {
                Some(_) if is_local => SymbolScope::Compilation,
                Some(_) if is_hidden => SymbolScope::Linkage,
                _ => SymbolScope::Dynamic,
            },
            weak: binding == Binding::WeakImport
                || place.is_some() && matches!(binding, Binding::Weak | Binding::Common),
            section: place
                .map_or(SymbolSection::Undefined, |place| SymbolSection::Section(self.id_of(place.section))),
            flags: SymbolFlags::None,
        });
        self.object.symbol_mut(id).name = name;
        (id, 0)
    }

    fn relocate(&mut self, section: Section, Fixup { offset, kind, target, addend }: Fixup) -> Option<()> {
        use object::RelocationKind as Generic;
        let (symbol, start) = match target {
            Target::Symbol(symbol) => self.references[symbol as usize]?,
            // Mach-O wants a section's address in the field, which the library does not add. The code's is 0.
            Target::Section(section) if self.platform.os == Os::Mac && section != Section::Text => {
                (self.start_of(section), 0)
            }
            Target::Section(section) => (self.object.section_symbol(self.id_of(section)), 0),
        };
        let (Platform { arch, os }, id, mut subtractor) = (self.platform, self.id_of(section), None);
        let mut addend = addend.wrapping_add(start.into());
        let generic = |kind, encoding, size| RelocationFlags::Generic { kind, encoding, size };
        let for_page = |elf_type, r_type, r_pcrel| match os {
            Os::Mac => matches!(addend >> 23, 0 | -1).then_some(RelocationFlags::MachO {
                r_type,
                r_pcrel,
                r_length: 2,
            }),
            _ => Some(RelocationFlags::Elf { r_type: elf_type }),
        };
        let flags = match kind {
            RelocationKind::Absolute => generic(Generic::Absolute, RelocationEncoding::Generic, 64),
            RelocationKind::FromImageBase => generic(Generic::ImageOffset, RelocationEncoding::Generic, 32),
            // Mach-O's relative relocations are for instructions. In data, the section's start is subtracted.
            RelocationKind::Relative if os == Os::Mac && section != Section::Text => {
                (subtractor, addend) = (Some(self.start_of(section)), addend.wrapping_sub(offset.into()));
                generic(Generic::Absolute, RelocationEncoding::Generic, 32)
            }
            RelocationKind::Relative => generic(Generic::Relative, RelocationEncoding::Generic, 32),
            RelocationKind::Call if arch == Arch::X86_64 => {
                generic(Generic::PltRelative, RelocationEncoding::X86Branch, 32)
            }
            RelocationKind::Call => generic(Generic::PltRelative, RelocationEncoding::AArch64Call, 26),
            RelocationKind::Page => {
                for_page(elf::R_AARCH64_ADR_PREL_PG_HI21, macho::ARM64_RELOC_PAGE21, true)?
            }
            RelocationKind::PageOffset => {
                for_page(elf::R_AARCH64_ADD_ABS_LO12_NC, macho::ARM64_RELOC_PAGEOFF12, false)?
            }
        };
        let relocation = write::Relocation { offset: offset.into(), symbol, addend, flags };
        self.object.add_relocation_with_subtractor(id, relocation, subtractor).ok()
    }

    fn finish(mut self, module: &Module<'_>, company: Company) -> Option<Vec<u8>> {
        match self.platform.os {
            // Without this, another linker would make the stack executable.
            Os::Linux if company == Company::Unknown => {
                self.object.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
            }
            Os::Windows => {
                for option in module
                    .named_metadata(c"llvm.linker.options")
                    .into_iter()
                    .flat_map(|entry| entry.operands())
                {
                    let Metadata::Text(option) = option else { return None };
                    self.directives.extend([b" ", option].concat());
                }
                if !self.directives.is_empty() {
                    let id = self.object.add_section(Vec::new(), ".drectve".into(), SectionKind::Linker);
                    self.object.set_section_data(id, self.directives, 1);
                }
            }
            _ => {}
        }
        self.object.write().ok()
    }
}
