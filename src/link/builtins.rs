//! compiler-rt's builtins, embedded at build time and linked when first used.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::CString;
use std::sync::OnceLock;

use object::read::archive::ArchiveFile;

use super::image::{Image, Linked, Linker, Resolver};
use crate::error::Result;
use crate::ffi::session::Import;
use crate::runtime::{self, arguments::Arguments};
use crate::sync::Lock;
use crate::sys;

static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/builtins.a"));
pub(crate) const ORIGIN: &str =
    concat!("compiler-rt (", env!("ORCJIT_BUILTINS_NAME"), "), embedded at build time");

/// The archive member that defines a name.
fn member(name: &[u8]) -> Option<&'static [u8]> {
    static INDEX: OnceLock<HashMap<&[u8], &[u8]>> = OnceLock::new();
    let read = || {
        let archive = ArchiveFile::parse(ARCHIVE).ok()?;
        let entries = archive.symbols().ok()??.flatten().filter_map(|symbol| {
            Some((
                sys::HOST.source_name(symbol.name()),
                archive.member(symbol.offset()).ok()?.data(ARCHIVE).ok()?,
            ))
        });
        // Some members carry weak helpers of the compiler's, such as `DW.ref.*`.
        Some(entries.filter(|(name, _)| name.starts_with(b"_")).collect())
    };
    INDEX.get_or_init(|| read().unwrap_or_default()).get(name).copied()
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
        runtime::function(name).is_some() || member(name).is_some()
    }

    pub fn find(&self, linker: &Linker, name: &[u8]) -> Result<Option<usize>> {
        if let Some(address) = runtime::function(name) {
            return Ok(Some(address));
        }
        let Some(object) = member(name) else { return Ok(None) };
        let mut loaded = self.0.lock();
        if !loaded.addresses.contains_key(name) {
            // Members refer to each other's hidden data, so each image has all that it needs.
            let label = format!("the builtin {}", String::from_utf8_lossy(name));
            let mut members = Members(HashSet::from([object.as_ptr()]));
            let Linked { image, symbols, startup } =
                linker.link(&label, &[(&label, object)], &mut members)?;
            // SAFETY: compiler-rt's constructors only probe the CPU.
            unsafe { startup.run(Arguments::of_process()) };
            loaded.images.push(image);
            for symbol in symbols {
                loaded.addresses.entry(symbol.name).or_insert(symbol.address);
            }
        }
        Ok(loaded.addresses.get(name).copied())
    }
}

/// The members that are in an image so far.
struct Members(HashSet<*const u8>);

impl Resolver for Members {
    fn companion(&mut self, name: &[u8]) -> Result<Option<Cow<'static, [u8]>>> {
        let wanted = member(name).filter(|_| runtime::function(name).is_none());
        Ok(wanted.filter(|object| self.0.insert(object.as_ptr())).map(Cow::Borrowed))
    }

    fn resolve(&mut self, imports: &[Import]) -> Result<Vec<Option<usize>>> {
        let find =
            |name: &[u8]| runtime::function(name).or_else(|| sys::find_in_process(&CString::new(name).ok()?));
        Ok(imports.iter().map(|import| find(&import.name)).collect())
    }
}
