//! compiler-rt's builtins, embedded at build time and linked when first used.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::CString;

use object::read::archive::ArchiveFile;

use super::{Image, Linked, Linker};
use crate::base::error::{Error, Result};
use crate::base::platform::Platform;
use crate::base::remedy::Remedy;
use crate::read::slice_for;
use crate::runtime::{self, arguments::Arguments};
use crate::sys;
use crate::sys::sync::{Lock, Once};

static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/builtins.a"));
pub(crate) const ORIGIN: &str =
    concat!("compiler-rt (", env!("ORCJIT_BUILTINS_NAME"), "), embedded at build time");

/// An archive's members, by the names that they define.
#[derive(Default)]
pub(crate) struct ArchiveIndex(HashMap<&'static [u8], &'static [u8]>);

impl ArchiveIndex {
    pub fn read(file: &'static [u8], platform: Platform) -> Option<Self> {
        let bytes = slice_for(file, platform.arch)?;
        let archive = ArchiveFile::parse(bytes).ok()?;
        let entries = archive.symbols().ok()??.flatten().filter_map(|symbol| {
            Some((
                platform.source_name(symbol.name()),
                archive.member(symbol.offset()).ok()?.data(bytes).ok()?,
            ))
        });
        // Some members carry weak helpers of the compiler's, such as `DW.ref.*`.
        Some(Self(entries.filter(|(name, _)| name.starts_with(b"_")).collect()))
    }

    fn embedded() -> &'static Self {
        static INDEX: Once<ArchiveIndex> = Once::new();
        INDEX.get_or_init(|| Self::read(ARCHIVE, sys::HOST).unwrap_or_default())
    }

    fn member(&self, name: &[u8]) -> Option<&'static [u8]> {
        self.0.get(name).copied()
    }
}

/// The members that one JIT has linked so far.
#[derive(Default)]
struct LinkedMembers {
    addresses: HashMap<Box<[u8]>, usize>,
    images: Vec<Image>,
}

#[derive(Default)]
pub(crate) struct Builtins(Lock<LinkedMembers>);

impl Builtins {
    pub fn has(name: &[u8]) -> bool {
        let name = unadapted(name);
        runtime::function(name).is_some() || ArchiveIndex::embedded().member(name).is_some()
    }

    pub fn find(&self, linker: &Linker, name: &[u8]) -> Result<Option<usize>> {
        let name = unadapted(name);
        match runtime::function(name) {
            Some(address) => Ok(Some(address)),
            None => self.find_in(ArchiveIndex::embedded(), linker, name),
        }
    }

    pub fn find_in(&self, index: &ArchiveIndex, linker: &Linker, name: &[u8]) -> Result<Option<usize>> {
        let Some(object) = index.member(name) else { return Ok(None) };
        if let Some(&address) = self.0.lock().addresses.get(name) {
            return Ok(Some(address));
        }
        // Linking calls the dynamic loader, so it is done outside the lock. If two threads link the
        // same member, both images are kept and the first one's addresses are used.
        let label = format!("the builtin {}", String::from_utf8_lossy(name));
        let Linked { image, symbols, startup } =
            link_member(index, linker, &label, object).map_err(advise)?;
        // SAFETY: compiler-rt's constructors only probe the CPU.
        unsafe { startup.run(Arguments::of_process()) };
        let mut loaded = self.0.lock();
        loaded.images.push(image);
        for symbol in symbols {
            loaded.addresses.entry(symbol.name).or_insert(symbol.address);
        }
        Ok(loaded.addresses.get(name).copied())
    }
}

/// On Windows, an adapter has a helper's own name, and calls the helper by a longer one.
fn unadapted(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"__orcjit_unadapted").unwrap_or(name)
}

/// The user did not compile the builtins, so the advice for their objects would not help.
fn advise(error: Error) -> Error {
    match error.remedy() {
        Some(Remedy::RecompileWithoutX18) => error.with_remedy(Remedy::RebuildBuiltinsWithoutX18),
        _ => error,
    }
}

/// Links a member with all the others that it needs, since they refer to each other's hidden data.
fn link_member(index: &ArchiveIndex, linker: &Linker, label: &str, member: &'static [u8]) -> Result<Linked> {
    let (objects, mut included) = ([(label, member)], HashSet::from([member.as_ptr()]));
    let unit = linker.open(label, &objects)?.add_members(|name| {
        let wanted = index.member(name).filter(|_| runtime::function(name).is_none());
        Ok(wanted.filter(|member| included.insert(member.as_ptr())).map(Cow::Borrowed))
    })?;
    let find =
        |name: &[u8]| runtime::function(name).or_else(|| sys::find_in_process(&CString::new(name).ok()?));
    let found = unit.imports().iter().map(|import| find(&import.name)).collect();
    unit.link(found)
}
