//! Writes what is compiled to files, for people to read.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io, process};

use crate::base::error::{Error, Result};
use crate::sys::files;

fn refused(folder: &Path, error: &io::Error) -> Error {
    Error::option("dump directory", &folder.to_string_lossy(), error.to_string())
}

pub(crate) struct Dump(PathBuf);

impl Dump {
    pub fn new(folder: &Path) -> Result<Self> {
        files::create_folder(folder)
            .and_then(|()| std::path::absolute(folder))
            .map(Self)
            .map_err(|error| refused(folder, &error))
    }

    /// A function that writes one module's files, given the extension of each.
    pub(super) fn module(&self, name: &str) -> impl Fn(&str, &[u8]) -> Result<()> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let last = name.rsplit(['/', '\\']).next().unwrap_or_default();
        let harmless: String =
            last.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        let stem = format!("{}-{}-{harmless}", process::id(), COUNT.fetch_add(1, Relaxed));
        move |extension, bytes| {
            fs::write(self.0.join(format!("{stem}.{extension}")), bytes)
                .map_err(|error| refused(&self.0, &error))
        }
    }
}
