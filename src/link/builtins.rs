//! compiler-rt's builtins, embedded at build time and linked when first used.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::CString;
use std::sync::OnceLock;

use object::macho;
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile32};

use super::image::{Image, Linked, Linker, Resolver};
use super::x18;
use crate::error::{Error, Result};
use crate::runtime::{self, arguments::Arguments};
use crate::sync::Lock;
use crate::sys;
use crate::target::platform::{Arch, Platform};

static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/builtins.a"));
pub(crate) const ORIGIN: &str =
    concat!("compiler-rt (", env!("ORCJIT_BUILTINS_NAME"), "), embedded at build time");

/// An archive's members, by the names that they define.
#[derive(Default)]
pub(super) struct Index(HashMap<&'static [u8], &'static [u8]>);

impl Index {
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
        static INDEX: OnceLock<Index> = OnceLock::new();
        INDEX.get_or_init(|| Self::read(ARCHIVE, sys::HOST).unwrap_or_default())
    }

    fn member(&self, name: &[u8]) -> Option<&'static [u8]> {
        self.0.get(name).copied()
    }
}

/// macOS's file has an archive for each architecture, and for variants (x86_64h, arm64e) too.
fn slice_for(file: &[u8], arch: Arch) -> Option<&[u8]> {
    let Ok(fat) = MachOFatFile32::parse(file) else { return Some(file) };
    let wanted = match arch {
        Arch::X86_64 => (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_ALL),
        Arch::AArch64 => (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64_ALL),
    };
    fat.arches().iter().find(|slice| (slice.cputype(), slice.cpusubtype().id()) == wanted)?.data(file).ok()
}

#[derive(Default)]
struct Loaded {
    addresses: HashMap<Box<[u8]>, usize>,
    images: Vec<Image>,
}

#[derive(Default)]
pub(super) struct Builtins(Lock<Loaded>);

impl Builtins {
    pub fn has(name: &[u8]) -> bool {
        let name = unadapted(name);
        runtime::function(name).is_some() || Index::embedded().member(name).is_some()
    }

    pub fn find(&self, linker: &Linker, name: &[u8]) -> Result<Option<usize>> {
        let name = unadapted(name);
        match runtime::function(name) {
            Some(address) => Ok(Some(address)),
            None => self.find_in(Index::embedded(), linker, name),
        }
    }

    pub fn find_in(&self, index: &Index, linker: &Linker, name: &[u8]) -> Result<Option<usize>> {
        let Some(object) = index.member(name) else { return Ok(None) };
        if let Some(&address) = self.0.lock().addresses.get(name) {
            return Ok(Some(address));
        }
        // Linking calls the dynamic loader, so it is done outside the lock. If two threads link the
        // same member, both images are kept and the first one's addresses are used.
        let label = format!("the builtin {}", String::from_utf8_lossy(name));
        // Members refer to each other's hidden data, so each image has all that it needs.
        let mut members = Members { index, linked: HashSet::from([object.as_ptr()]) };
        let Linked { image, symbols, startup } =
            linker.link(&label, &[(&label, object)], &mut members).map_err(advise)?;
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
fn advise(mut error: Error) -> Error {
    const HELP: &str =
        "help: build orcjit with ORCJIT_BUILTINS naming a compiler-rt that was compiled with -ffixed-x18";
    if let Error::Link { reason, .. } = &mut error {
        *reason = reason.replace(x18::HELP, HELP);
    }
    error
}

struct Members<'a> {
    index: &'a Index,
    /// Those that are in the image so far.
    linked: HashSet<*const u8>,
}

impl Resolver for Members<'_> {
    fn companion(&mut self, name: &[u8]) -> Result<Option<Cow<'static, [u8]>>> {
        let wanted = self.index.member(name).filter(|_| runtime::function(name).is_none());
        Ok(wanted.filter(|object| self.linked.insert(object.as_ptr())).map(Cow::Borrowed))
    }

    fn find(&mut self, name: &[u8]) -> Result<Option<usize>> {
        Ok(runtime::function(name).or_else(|| sys::find_in_process(&CString::new(name).ok()?)))
    }
}
