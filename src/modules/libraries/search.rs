//! Where a linker looks for `-lNAME`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::base::platform::{Arch, Os, Platform};

pub(super) struct SearchPath {
    os: Os,
    folders: Vec<PathBuf>,
}

impl SearchPath {
    /// The user's folders, those that compiler drivers take from the environment, and the system's.
    pub fn new(platform: Platform, users: &[PathBuf]) -> Self {
        let variable = env::var_os(if platform.os == Os::Windows { "LIB" } else { "LIBRARY_PATH" });
        let listed = variable.iter().flat_map(env::split_paths).filter(|path| !path.as_os_str().is_empty());
        let multiarch = if platform.arch == Arch::X86_64 { "x86_64-linux-gnu" } else { "aarch64-linux-gnu" };
        let system = match platform.os {
            Os::Linux => Vec::from_iter(["/usr/local", "/usr", ""].into_iter().flat_map(|prefix| {
                [format!("{prefix}/lib/{multiarch}"), format!("{prefix}/lib64"), format!("{prefix}/lib")]
            })),
            Os::Mac => vec!["/usr/lib".into(), "/usr/local/lib".into()],
            Os::Windows => Vec::new(),
        };
        let folders = users.iter().cloned().chain(listed).chain(system.into_iter().map(Into::into));
        Self { os: platform.os, folders: folders.collect() }
    }

    /// The first of `files` in the first folder that has one.
    pub fn find(&self, files: &[impl AsRef<Path>]) -> Option<PathBuf> {
        let mut paths = self.folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file)));
        paths.find(|path| path.is_file())
    }

    /// The files that `-lNAME` may mean, the best first.
    pub fn files_for(&self, name: &str) -> Vec<String> {
        match (name.strip_prefix(':'), self.os) {
            (Some(file), _) => vec![file.into()],
            (None, Os::Linux) => vec![format!("lib{name}.so"), format!("lib{name}.a")],
            (None, Os::Mac) => vec![format!("lib{name}.dylib"), format!("lib{name}.a")],
            (None, Os::Windows) => vec![format!("{name}.lib"), format!("lib{name}.a"), format!("{name}.dll")],
        }
    }

    /// What to ask the loader for when no folder has the library. It has a search of its own, and macOS's
    /// system libraries are not files at all.
    pub fn name_for_loader(&self, name: &str) -> String {
        let mut files = self.files_for(name);
        files.swap_remove(if self.os == Os::Windows { files.len() - 1 } else { 0 })
    }

    /// The newest `libNAME.so.N`. A machine that only runs programs lacks `libNAME.so`, and GCC keeps that of
    /// libstdc++ or libgomp in a folder of its own.
    pub fn find_versioned(&self, name: &str) -> Option<PathBuf> {
        let stem = format!("lib{name}.so.");
        let loaders = env::var_os("LD_LIBRARY_PATH");
        self.folders.iter().cloned().chain(loaders.iter().flat_map(env::split_paths)).find_map(|folder| {
            let versions = fs::read_dir(folder).ok()?.flatten().filter_map(|entry| {
                let file = entry.file_name().into_string().ok()?;
                let parts = file.strip_prefix(&stem)?.split('.').map(|part| part.parse::<u32>().ok());
                Some((parts.collect::<Option<Vec<_>>>()?, entry.path()))
            });
            Some(versions.max()?.1)
        })
    }
}

/// Whether `-lNAME` is a part of the compiler's runtime that orcjit supplies in its own way.
pub(super) fn is_supplied(os: Os, name: &str) -> bool {
    const MICROSOFTS: [&str; 9] = [
        "libcmt",
        "libcpmt",
        "libucrt",
        "libvcruntime",
        "msvcprt",
        "msvcrt",
        "oldnames",
        "ucrt",
        "vcruntime",
    ];
    let name = name.to_lowercase();
    match os {
        // A debug runtime has a `d` at the end. Math is in the C runtime, but portable builds ask for it.
        Os::Windows => {
            name == "m" || MICROSOFTS.iter().any(|own| matches!(name.strip_prefix(own), Some("" | "d")))
        }
        _ => matches!(&*name, "gcc" | "gcc_eh"),
    }
}
