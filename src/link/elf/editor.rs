//! Changes a copy of an ELF object.
//!
//! Contents are patched where they are, and new tables are appended. So each section and symbol keeps its
//! index, and each section its offset in the file, and a debugger can be shown the original. The result is
//! for JITLink alone, which does not need local symbols to come first.

use std::borrow::Cow;
use std::collections::HashMap;

use object::elf::{
    self, FileHeader64, Rela64, RelocationType, SectionFlags, SectionHeader64, SectionType, Sym64,
    SymbolBind, SymbolInfo, SymbolOther, SymbolSection, SymbolType,
};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{I64, LittleEndian, LittleEndian as LE, U16, U32, U64, pod};

use super::{Edited, Refusal};

type Header = FileHeader64<LittleEndian>;

/// An object's tables, as they are in its bytes.
pub(super) struct View<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    header: &'a Header,
    pub sections: SectionTable<'a, Header>,
    pub symbols: SymbolTable<'a, Header>,
}

impl<'a> View<'a> {
    pub fn new(name: &'a str, bytes: &'a [u8]) -> Edited<Self> {
        let header = Header::parse(bytes)?;
        let sections = header.sections(header.endian()?, bytes)?;
        Ok(Self { name, bytes, header, symbols: sections.symbols(LE, bytes, elf::SHT_SYMTAB)?, sections })
    }
}

pub(super) struct Section<'a> {
    pub name: Cow<'a, [u8]>,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub address: u64,
    pub size: u64,
    pub alignment: u64,
    offset: u64,
    link: u32,
    info: u32,
    entry_size: u64,
}

impl Section<'_> {
    pub fn has(&self, flag: SectionFlags) -> bool {
        self.flags.contains(flag)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Undefined,
    Common,
    /// The index of a section that exists.
    Section(usize),
    Other(SymbolSection),
}

#[derive(Clone)]
pub(super) struct Symbol<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: SymbolBind,
    pub kind: SymbolType,
    pub other: SymbolOther,
    pub place: Place,
    pub value: u64,
    pub size: u64,
}

impl Symbol<'_> {
    /// A local symbol with no name, at the start of `place`.
    pub fn at(place: Place) -> Self {
        let (name, other, value, size) = Default::default();
        Self { name, binding: elf::STB_LOCAL, kind: elf::STT_NOTYPE, other, place, value, size }
    }

    pub fn is_global(&self) -> bool {
        self.binding != elf::STB_LOCAL
    }

    pub fn is_global_definition(&self) -> bool {
        self.is_global() && self.place != Place::Undefined
    }

    /// Whether it is a definition that no other may replace.
    pub fn is_strong(&self) -> bool {
        self.binding == elf::STB_GLOBAL && !matches!(self.place, Place::Undefined | Place::Common)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Relocation {
    pub offset: u64,
    pub kind: RelocationType,
    /// The index of a symbol that exists.
    pub symbol: usize,
    pub addend: i64,
}

pub(super) struct Editor<'a> {
    pub name: &'a str,
    header: Header,
    bytes: Vec<u8>,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    /// The index of the symbol table's section.
    symbol_table: usize,
    /// The undefined symbols by name. A graph can hold only one external symbol of a name.
    imports: HashMap<Cow<'a, [u8]>, usize>,
}

impl<'a> Editor<'a> {
    pub fn new(view: &View<'a>) -> Edited<Self> {
        let section = |header: &SectionHeader64<LittleEndian>| {
            Ok(Section {
                name: view.sections.section_name(LE, header)?.into(),
                kind: header.sh_type(LE),
                flags: header.sh_flags(LE),
                address: header.sh_addr(LE),
                size: header.sh_size(LE),
                alignment: header.sh_addralign(LE),
                offset: header.sh_offset(LE),
                link: header.sh_link(LE),
                info: header.sh_info(LE),
                entry_size: header.sh_entsize(LE),
            })
        };
        let symbol = |(index, symbol): (_, &Sym64<LittleEndian>)| {
            let place = match (view.symbols.symbol_section(LE, symbol, index)?, symbol.st_shndx(LE)) {
                (Some(section), _) => view.sections.section(section).map(|_| Place::Section(section.0))?,
                (None, elf::SHN_UNDEF | elf::SHN_XINDEX) => Place::Undefined,
                (None, elf::SHN_COMMON) => Place::Common,
                (None, special) => Place::Other(special),
            };
            Ok(Symbol {
                name: view.symbols.symbol_name(LE, symbol)?.into(),
                binding: symbol.st_bind(),
                kind: symbol.st_type(),
                other: symbol.st_other,
                place,
                value: symbol.st_value(LE),
                size: symbol.st_size(LE),
            })
        };
        let symbols: Vec<Symbol<'a>> = view.symbols.enumerate().map(symbol).collect::<Edited<_>>()?;
        let imports =
            symbols.iter().enumerate().filter(|(_, it)| it.is_global() && it.place == Place::Undefined);
        let mut editor = Self {
            name: view.name,
            header: *view.header,
            bytes: view.bytes.to_vec(),
            sections: view.sections.iter().map(section).collect::<Edited<_>>()?,
            imports: imports.map(|(index, symbol)| (symbol.name.clone(), index)).collect(),
            symbols,
            symbol_table: view.symbols.section().0,
        };
        if editor.sections.is_empty() {
            editor.add_section(b"", elf::SHT_NULL, SectionFlags(0));
        }
        if editor.symbol_table == 0 {
            editor.symbol_table = editor.add_section(b".symtab", elf::SHT_SYMTAB, SectionFlags(0));
        }
        if editor.symbols.is_empty() {
            editor.add_symbol(Symbol::at(Place::Undefined));
        }
        Ok(editor)
    }

    /// Adds an empty section, and returns its index.
    pub fn add_section(&mut self, name: &'static [u8], kind: SectionType, flags: SectionFlags) -> usize {
        let (address, size, offset, link, info, entry_size) = Default::default();
        let name = name.into();
        self.sections.push(Section {
            name,
            kind,
            flags,
            address,
            size,
            alignment: 8,
            offset,
            link,
            info,
            entry_size,
        });
        self.sections.len() - 1
    }

    pub fn set_content(&mut self, section: usize, content: &[u8]) {
        let offset = self.append(content);
        (self.sections[section].offset, self.sections[section].size) = (offset, content.len() as u64);
    }

    fn append(&mut self, content: &[u8]) -> u64 {
        let offset = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(content);
        offset as u64
    }

    fn content(&mut self, section: usize) -> Option<&mut [u8]> {
        let section = self.sections.get(section).filter(|section| section.kind != elf::SHT_NOBITS)?;
        self.bytes.get_mut(section.offset as usize..)?.get_mut(..section.size as usize)
    }

    /// The `N` bytes at `offset` in a section.
    pub fn field<const N: usize>(&mut self, section: usize, offset: u64) -> Edited<&mut [u8; N]> {
        self.content(section)
            .and_then(|content| content.get_mut(offset as usize..)?.first_chunk_mut())
            .ok_or_else(|| Refusal::damage("a relocation or a symbol lies outside its section"))
    }

    pub fn add_symbol(&mut self, symbol: Symbol<'a>) -> usize {
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    /// A symbol for whichever definition of `name` wins, even if that is this object's own.
    pub fn import(&mut self, name: &[u8], is_weak: bool) -> usize {
        let index = self.imports.get(name).copied().unwrap_or_else(|| {
            let name: Cow<'a, [u8]> = name.to_vec().into();
            self.imports.insert(name.clone(), self.symbols.len());
            self.add_symbol(Symbol { name, binding: elf::STB_WEAK, ..Symbol::at(Place::Undefined) })
        });
        if !is_weak {
            self.symbols[index].binding = elf::STB_GLOBAL;
        }
        index
    }

    /// Hides a symbol from JITLink, which skips the names of files. No relocation may be left that uses it.
    pub fn remove_symbol(&mut self, index: usize) {
        if self.imports.get(&self.symbols[index].name) == Some(&index) {
            self.imports.remove(&self.symbols[index].name);
        }
        self.symbols[index] = Symbol { kind: elf::STT_FILE, ..Symbol::at(Place::Other(elf::SHN_ABS)) };
    }

    /// Removes each symbol that is a key of `replacements`, and points its relocations at the value.
    pub fn replace_symbols(&mut self, replacements: &HashMap<usize, usize>) -> Edited {
        if replacements.is_empty() {
            return Ok(());
        }
        for (table, _) in self.relocation_tables()? {
            let mut relocations = self.relocations(table)?;
            for Relocation { symbol, .. } in &mut relocations {
                *symbol = *replacements.get(symbol).unwrap_or(symbol);
            }
            self.set_relocations(table, &relocations);
        }
        replacements.keys().for_each(|&index| self.remove_symbol(index));
        Ok(())
    }

    /// The index of each section of relocations, with that of the section which it patches.
    pub fn relocation_tables(&self) -> Edited<Vec<(usize, usize)>> {
        let tables = self.sections.iter().enumerate().filter(|(_, section)| section.kind == elf::SHT_RELA);
        let pair = |(index, table): (usize, &Section<'_>)| match table.info as usize {
            patched if patched < self.sections.len() => Ok((index, patched)),
            _ => Err(Refusal::damage("it has relocations for a section that does not exist")),
        };
        tables.map(pair).collect()
    }

    pub fn relocations(&mut self, table: usize) -> Edited<Vec<Relocation>> {
        let symbols = self.symbols.len();
        let entries: &[Rela64<LittleEndian>] = self
            .content(table)
            .and_then(|content| pod::slice_from_all_bytes(content).ok())
            .ok_or_else(|| Refusal::damage("its relocations are truncated"))?;
        let read = |entry: &Rela64<LittleEndian>| match entry.r_sym(LE, false) as usize {
            symbol if symbol < symbols => Ok(Relocation {
                offset: entry.r_offset.get(LE),
                kind: entry.r_type(LE, false),
                symbol,
                addend: entry.r_addend.get(LE),
            }),
            _ => Err(Refusal::damage("a relocation names a symbol that does not exist")),
        };
        entries.iter().map(read).collect()
    }

    pub fn set_relocations(&mut self, table: usize, relocations: &[Relocation]) {
        let entries = Vec::from_iter(relocations.iter().map(|relocation| Rela64 {
            r_offset: U64::new(LE, relocation.offset),
            r_info: Rela64::r_info(LE, false, relocation.symbol as u32, relocation.kind),
            r_addend: I64::new(LE, relocation.addend),
        }));
        let new = pod::bytes_of_slice(&entries);
        match self.content(table).and_then(|old| old.get_mut(..new.len())) {
            Some(old) => {
                old.copy_from_slice(new);
                self.sections[table].size = new.len() as u64;
            }
            None => self.set_content(table, new),
        }
    }

    pub fn add_relocations(&mut self, patched: usize, relocations: &[Relocation]) {
        let index = self.add_section(b".rela", elf::SHT_RELA, SectionFlags(0));
        let table = &mut self.sections[index];
        (table.link, table.info) = (self.symbol_table as u32, patched as u32);
        table.entry_size = size_of::<Rela64<LittleEndian>>() as u64;
        self.set_relocations(index, relocations);
    }

    pub fn finish(mut self) -> Edited<Vec<u8>> {
        let mut strings = vec![0];
        let mut intern = |name: &[u8]| {
            let offset = if name.is_empty() { 0 } else { strings.len() };
            strings.extend_from_slice(name);
            strings.push(0);
            U32::new(LE, offset as u32)
        };
        let section_of = |symbol: &Symbol<'_>| match symbol.place {
            Place::Undefined => (elf::SHN_UNDEF, 0),
            Place::Common => (elf::SHN_COMMON, 0),
            Place::Section(index) => (SymbolSection::new(index as u32), index as u32),
            Place::Other(special) => (special, 0),
        };
        let symbols = Vec::from_iter(self.symbols.iter().map(|symbol| Sym64 {
            st_name: intern(&symbol.name),
            st_info: SymbolInfo::new(symbol.binding, symbol.kind),
            st_other: symbol.other,
            st_shndx: U16::new(LE, section_of(symbol).0),
            st_value: U64::new(LE, symbol.value),
            st_size: U64::new(LE, symbol.size),
        }));
        self.set_content(self.symbol_table, pod::bytes_of_slice(&symbols));

        // The numbers of sections, for the symbols whose own field is too narrow.
        for old in self.sections.iter_mut().filter(|section| section.kind == elf::SHT_SYMTAB_SHNDX) {
            old.kind = elf::SHT_NULL;
        }
        if self.sections.len() >= usize::from(elf::SHN_LORESERVE) {
            let numbers = Vec::from_iter(self.symbols.iter().flat_map(|it| section_of(it).1.to_le_bytes()));
            let table = self.add_section(b".symtab_shndx", elf::SHT_SYMTAB_SHNDX, SectionFlags(0));
            (self.sections[table].link, self.sections[table].entry_size) = (self.symbol_table as u32, 4);
            self.set_content(table, &numbers);
        }

        let string_table = self.add_section(b"$names", elf::SHT_STRTAB, SectionFlags(0));
        let names = Vec::from_iter(self.sections.iter().map(|section| intern(&section.name)));
        if u32::try_from(strings.len()).is_err() {
            return Err(Refusal("its names take more than 4 GiB".into()));
        }
        self.set_content(string_table, &strings);
        let symbol_table = &mut self.sections[self.symbol_table];
        (symbol_table.link, symbol_table.entry_size) = (string_table as u32, size_of_val(&symbols[0]) as u64);

        // With these escapes, the first section holds the two numbers that may not fit the header.
        (self.sections[0].size, self.sections[0].link) = (self.sections.len() as u64, string_table as u32);
        self.header.e_shnum.set(LE, 0);
        self.header.e_shstrndx.set(LE, elf::SHN_XINDEX);
        let headers =
            Vec::from_iter(self.sections.iter().zip(names).map(|(section, sh_name)| SectionHeader64 {
                sh_name,
                sh_type: U32::new(LE, section.kind),
                sh_flags: U64::new(LE, section.flags),
                sh_addr: U64::new(LE, section.address),
                sh_offset: U64::new(LE, section.offset),
                sh_size: U64::new(LE, section.size),
                sh_link: U32::new(LE, section.link),
                sh_info: U32::new(LE, section.info),
                sh_addralign: U64::new(LE, section.alignment),
                sh_entsize: U64::new(LE, section.entry_size),
            }));
        let offset = self.append(pod::bytes_of_slice(&headers));
        self.header.e_shoff.set(LE, offset);
        self.bytes[..size_of::<Header>()].copy_from_slice(pod::bytes_of(&self.header));
        Ok(self.bytes)
    }
}
