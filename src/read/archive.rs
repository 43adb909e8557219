//! Static archives: their members, and which of them may define a name.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::macho;
use object::read::archive::ArchiveFile;
use object::read::coff::ImportFile;
use object::read::macho::{FatArch, MachOFatFile32};

use super::symbols::{ObjectSymbols, index_names};
use super::{Payload, is_bitcode, read_file};
use crate::base::error::{Error, Result};
use crate::base::platform::{Arch, Platform};

fn starts_as_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n")
}

/// Whether the bytes are an archive, or one of Apple's universal files of archives.
pub(crate) fn is_archive(bytes: &[u8]) -> bool {
    let first_slice = || MachOFatFile32::parse(bytes).ok()?.arches().first()?.data(bytes).ok();
    starts_as_archive(bytes) || first_slice().is_some_and(starts_as_archive)
}

/// A universal file has an archive for each architecture, and for variants (x86_64h, arm64e) too. Any other
/// file is its own slice.
pub(crate) fn slice_for(file: &[u8], arch: Arch) -> Option<&[u8]> {
    let Ok(fat) = MachOFatFile32::parse(file) else { return Some(file) };
    let wanted = match arch {
        Arch::X86_64 => (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_ALL),
        Arch::AArch64 => (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64_ALL),
    };
    fat.arches().iter().find(|slice| (slice.cputype(), slice.cpusubtype().id()) == wanted)?.data(file).ok()
}

enum Content {
    Within(Range<usize>),
    /// A thin archive has only the paths of its members.
    File(PathBuf),
}

struct Member {
    name: String,
    content: Content,
}

pub(crate) struct Archive<'a> {
    pub name: String,
    bytes: Cow<'a, [u8]>,
    members: Vec<Member>,
    /// The members that may define each name, in the archive's order.
    index: HashMap<Box<[u8]>, Vec<usize>>,
    /// Bitcode that the archiver could not read, as GNU ar cannot without LLVM's plugin. Only compiling it
    /// shows what it defines.
    pub unindexed: Vec<usize>,
    /// The DLLs that an import library stands for.
    pub dlls: BTreeSet<String>,
}

impl<'a> Archive<'a> {
    /// `folder` is where the archive's file is, if it came from one.
    pub fn parse(
        name: &str,
        bytes: Cow<'a, [u8]>,
        folder: Option<&Path>,
        platform: Platform,
    ) -> Result<Self> {
        let damaged = |error| Error::format(name, format!("is a static library that is damaged: {error}"));
        let slice = slice_for(&bytes, platform.arch)
            .ok_or_else(|| Error::format(name, "is a static library for other architectures"))?;
        let file = ArchiveFile::parse(slice).map_err(damaged)?;
        let (mut members, mut dlls, mut imports) = (Vec::new(), BTreeSet::new(), HashSet::new());
        // The index gives a member's offset, and the object crate only tells members apart by their data.
        let mut numbers = HashMap::new();
        for member in file.members() {
            let member = member.map_err(damaged)?;
            let (member_name, data) =
                (String::from_utf8_lossy(member.name()), member.data(slice).map_err(damaged)?);
            let content = match (member.is_thin(), folder) {
                (true, Some(folder)) => Content::File(folder.join(&*member_name)),
                (true, None) => {
                    let reason = "is a thin static library, whose members are files beside it\nhelp: add it by its path";
                    return Err(Error::format(name, reason));
                }
                (false, _) => {
                    let start = data.as_ptr().addr() - bytes.as_ptr().addr();
                    Content::Within(start..start + data.len())
                }
            };
            if let Ok(import) = ImportFile::parse(data) {
                dlls.insert(String::from_utf8_lossy(import.dll()).into_owned());
                imports.insert(members.len());
            }
            numbers.insert(member.header().map(|header| std::ptr::from_ref(header).addr()), members.len());
            members.push(Member { name: member_name.into_owned(), content });
        }

        let (mut index, mut listed) = (HashMap::<_, Vec<usize>>::new(), imports.clone());
        for symbol in file.symbols().map_err(damaged)?.into_iter().flatten() {
            let symbol = symbol.map_err(damaged)?;
            let header = file.member(symbol.offset()).map_err(damaged)?.header();
            let number = numbers.get(&header.map(|header| std::ptr::from_ref(header).addr()));
            if let Some(&number) = number.filter(|number| !imports.contains(number)) {
                listed.insert(number);
                index_names(platform, symbol.name())
                    .for_each(|name| index.entry(name).or_default().push(number));
            }
        }
        let mut archive = Self { name: name.into(), bytes, members, index, unindexed: Vec::new(), dlls };
        archive.index_the_rest(&listed, platform);
        archive.index.values_mut().for_each(|members| members.sort_unstable());
        Ok(archive)
    }

    /// Reads the members that the archive's own index leaves out, which are all of them if it has none.
    fn index_the_rest(&mut self, listed: &HashSet<usize>, platform: Platform) {
        for number in (0..self.members.len()).filter(|number| !listed.contains(number)) {
            let Ok(bytes) = self.content(number) else { continue };
            if is_bitcode(&bytes) {
                self.unindexed.push(number);
                continue;
            }
            for name in ObjectSymbols::read(&bytes, platform).defined {
                self.index.entry(name).or_default().push(number);
            }
        }
    }

    fn content(&self, number: usize) -> Result<Cow<'_, [u8]>> {
        match &self.members[number].content {
            Content::Within(range) => Ok(self.bytes[range.clone()].into()),
            Content::File(path) => read_file(path).map(Into::into),
        }
    }

    pub fn definers(&self, symbol: &[u8]) -> &[usize] {
        self.index.get(symbol).map_or(&[], |members| members)
    }

    /// A member's name, as linkers write it, and its content.
    pub fn member(&self, number: usize) -> Result<(String, Payload<'static>)> {
        let name = format!("{}({})", self.name, self.members[number].name);
        Ok((name, Payload::of(self.content(number)?.into_owned().into())))
    }
}
