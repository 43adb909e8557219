//! Finds the libraries that the user or the IR names, and gives them to the JIT's namespace.

mod program;
mod search;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use self::program::Dependency;
pub(crate) use self::program::ProgramScope;
use self::search::{SearchPath, is_supplied};
use super::Engine;
use crate::base::error::{Error, Result};
use crate::base::hint::{Cause, Hint};
use crate::base::platform::Os;
use crate::read::{Archive, is_archive, is_object, read_file, script_inputs};
use crate::sys::sync::Lock;
use crate::sys::{self, Library};

/// Scripts that name each other more deeply than this are taken to do so in a circle.
const DEEPEST_SCRIPT: u32 = 8;

/// How a JIT finds and opens libraries.
#[derive(Default)]
pub(crate) struct LibraryOptions {
    pub folders: Vec<PathBuf>,
    /// Whether the libraries that inputs ask for are loaded.
    pub autolink: bool,
    /// Set if the process exists to run one module as its program.
    pub program: Option<ProgramScope>,
}

/// For each library that an input has asked for, why it could not be loaded, if it could not.
#[derive(Default)]
pub(super) struct Autolinked(Lock<HashMap<String, Option<String>>>);

fn refusal(path: &Path, reason: impl Into<String>) -> Error {
    Error::Library { path: path.to_owned(), reason: reason.into() }
}

/// The bytes of a file, unless it starts as a shared library does. Those can be large.
fn read_unless_shared(path: &Path) -> Option<Vec<u8>> {
    let mut magic = [0; 4];
    File::open(path).ok().filter(|_| path.is_file())?.read_exact(&mut magic).ok()?;
    (!is_object(&magic) && !magic.starts_with(b"MZ")).then(|| read_file(path).ok())?
}

impl Engine {
    fn search_path(&self) -> SearchPath {
        SearchPath::new(sys::HOST, &self.libraries.folders)
    }

    /// Loads a shared library, a static one or a linker script. A bare name is first left to the loader.
    ///
    /// # Safety
    /// The constructors and destructors of the shared libraries are sound to run.
    pub unsafe fn load_library(&self, path: &Path) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.load_path(path, 0) }
    }

    /// Loads what a linker would take for `-lNAME`.
    ///
    /// # Safety
    /// As for [`load_library`](Self::load_library).
    pub unsafe fn link_library(&self, name: &str) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.load_named(name, 0) }
    }

    /// # Safety
    /// As for [`load_library`](Self::load_library).
    unsafe fn load_path(&self, path: &Path, depth: u32) -> Result<()> {
        // SAFETY: the caller's promise.
        let opened = unsafe {
            self.libraries.program.as_ref().map_or_else(|| Library::open(path), |program| program.open(path))
        };
        let refused = match opened {
            Ok(library) => {
                self.namespace.add_library(path, library);
                return Ok(());
            }
            Err(reason) => refusal(path, reason),
        };
        let is_bare = path.parent().is_some_and(|folder| folder.as_os_str().is_empty());
        let file = if is_bare { self.search_path().find(&[path]) } else { Some(path.to_owned()) };
        let Some((bytes, file)) = file.and_then(|file| Some((read_unless_shared(&file)?, file))) else {
            return Err(refused);
        };
        let folder = file.parent().unwrap_or(&file);
        if is_archive(&bytes) {
            let archive = Archive::parse(&file.to_string_lossy(), bytes.into(), Some(folder), sys::HOST)?;
            for dll in archive.dlls.iter().filter(|_| sys::HOST.os == Os::Windows && depth < DEEPEST_SCRIPT) {
                // SAFETY: the caller's promise, since an import library stands for its DLLs.
                unsafe { self.load_path(&self.locate(dll, folder), depth + 1) }?;
            }
            self.namespace.add_archive(archive);
            return Ok(());
        }
        let inputs = script_inputs(&bytes).ok_or(refused)?;
        if depth == DEEPEST_SCRIPT {
            return Err(refusal(&file, "its linker scripts name each other in a circle"));
        }
        inputs.iter().try_for_each(|input| {
            // SAFETY: the caller's promise, since a script stands for its inputs.
            let outcome = unsafe {
                match input.name.strip_prefix("-l") {
                    Some(name) => self.load_named(name, depth + 1),
                    None => self.load_path(&self.locate(&input.name, folder), depth + 1),
                }
            };
            outcome.or_else(|error| if input.is_optional { Ok(()) } else { Err(error) })
        })
    }

    /// A file that another in `folder` names: beside that one, on the search path, or left to the loader.
    fn locate(&self, file: &str, folder: &Path) -> PathBuf {
        let beside = Some(folder.join(file)).filter(|path| path.is_file());
        beside.or_else(|| self.search_path().find(&[file])).unwrap_or_else(|| file.into())
    }

    /// # Safety
    /// As for [`load_library`](Self::load_library).
    unsafe fn load_named(&self, name: &str, depth: u32) -> Result<()> {
        if is_supplied(sys::HOST.os, name) {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        let load = |path: &Path| unsafe { self.load_path(path, depth) };
        let search = self.search_path();
        let files = search.files_for(name);
        if let Some(path) = search.find(&files) {
            return load(&path);
        }
        load(search.name_for_loader(name).as_ref()).or_else(|error| {
            match (search.find_versioned(name), error) {
                (Some(path), _) => load(&path),
                (None, Error::Library { reason, .. }) => {
                    let reason = format!(
                        "no library folder has {}, and the loader says: {reason}",
                        files.join(" or ")
                    );
                    Err(refusal(format!("-l{name}").as_ref(), reason))
                }
                (None, error) => Err(error),
            }
        })
    }

    /// Loads the libraries that an input asks for, if the JIT may. One that cannot be loaded is only
    /// reported if a symbol turns out to be missing.
    pub(super) fn autolink(&self, names: &[String]) {
        for name in names.iter().filter(|_| self.libraries.autolink) {
            if self.autolinked.0.lock().get(name).is_some_and(Option::is_none) {
                continue;
            }
            let stem = name.strip_suffix(".lib").filter(|_| sys::HOST.os == Os::Windows).unwrap_or(name);
            // SAFETY: whoever turned `autolink` on has vouched for these libraries.
            let outcome = unsafe {
                // As in lld, a request may also be a file's own name.
                self.load_named(stem, 0)
                    .or_else(|error| self.load_path(&self.locate(name, ".".as_ref()), 0).map_err(|_| error))
            };
            self.autolinked.0.lock().insert(name.clone(), outcome.err().map(|error| error.to_string()));
        }
    }

    /// Adds to an error about missing symbols which of the libraries that were asked for are not loaded.
    pub(super) fn blame_libraries(&self, mut error: Error, names: impl FnOnce() -> Vec<String>) -> Error {
        if let Error::MissingSymbols { hints, .. } = &mut error {
            let mut names = names();
            names.sort();
            names.dedup();
            names.retain(|name| !is_supplied(sys::HOST.os, name.strip_suffix(".lib").unwrap_or(name)));
            let absent = names.into_iter().filter_map(|library| {
                let outcome = self.autolinked.0.lock().get(&library).cloned();
                (outcome != Some(None)).then(|| Hint(Cause::AskedFor { library, failure: outcome.flatten() }))
            });
            *hints = hints.iter().cloned().chain(absent).collect();
        }
        error
    }
}
