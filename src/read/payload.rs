//! The content of an input.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::{Source, is_archive, is_object, limits};
use crate::base::error::{Error, Result};
use crate::ffi::reader::ModuleView;
use crate::ffi::unchecked::UncheckedModule;

pub(crate) enum Payload<'a> {
    /// Text or bitcode.
    Ir(Cow<'a, [u8]>),
    Object(Cow<'a, [u8]>),
    /// With the folder that its file is in, if it came from one.
    Archive(Cow<'a, [u8]>, Option<PathBuf>),
    /// A module in the user's own LLVM context.
    Module(ModuleView<'a>),
    Unchecked(UncheckedModule),
}

impl<'a> Payload<'a> {
    /// IR, an object or an archive, whichever `bytes` turn out to be.
    pub fn of(bytes: Cow<'a, [u8]>) -> Self {
        if is_object(&bytes) || is_archive(&bytes) { Self::of_binary(bytes) } else { Self::Ir(bytes) }
    }

    /// An archive, or else what should be an object.
    pub fn of_binary(bytes: Cow<'a, [u8]>) -> Self {
        if is_archive(&bytes) { Self::Archive(bytes, None) } else { Self::Object(bytes) }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(match Self::of(read_file(path)?.into()) {
            Self::Archive(bytes, _) => Self::Archive(bytes, path.parent().map(Into::into)),
            other => other,
        })
    }

    /// The payload as a source of IR. If it is an object, reading it gives an error that says so.
    pub fn source(&self) -> Source<'_> {
        match self {
            Self::Ir(bytes) | Self::Object(bytes) | Self::Archive(bytes, _) => Source::Bytes(bytes),
            Self::Module(module) => Source::Module(*module),
            Self::Unchecked(module) => Source::Unchecked(module),
        }
    }
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    read_within_limit(path).map_err(|source| Error::Io { path: path.to_owned(), source })
}

fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    // Windows would say that access is denied.
    if path.is_dir() {
        return Err(io::Error::new(ErrorKind::IsADirectory, "it is a directory"));
    }
    let check =
        |size| limits::INPUT.check(size).map_err(|reason| io::Error::new(ErrorKind::FileTooLarge, reason));
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check(size)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    // A pipe or a device has no size, and may have no end.
    file.take(limits::INPUT.most + 1).read_to_end(&mut bytes)?;
    check(bytes.len() as u64)?;
    Ok(bytes)
}
