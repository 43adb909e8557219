//! Files that hold code or its addresses, and so are private to their user.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::os::file_access;

pub(crate) fn is_ours(metadata: &Metadata) -> bool {
    metadata.is_file() && file_access::only_we_can_write(metadata)
}

pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    file_access::restrict_folder(DirBuilder::new().recursive(true)).create(path)
}

/// Returns `path`, or a folder of our own inside it if others can write there. Either is created if need
/// be.
pub(crate) fn private_folder(path: &Path) -> Option<PathBuf> {
    create_folder(path).ok()?;
    if file_access::only_we_can_write(&path.metadata().ok()?) {
        return Some(path.to_owned());
    }
    let own = path.join(format!("orcjit-{}", file_access::user()));
    create_folder(&own).ok()?;
    own.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir() && file_access::only_we_can_write(&metadata))
        .then_some(own)
}

/// Opens a file that nobody else can have written.
pub(crate) fn open(path: &Path, options: &mut OpenOptions) -> io::Result<(File, Metadata)> {
    let file = file_access::restrict_file(options).open(path)?;
    let metadata = file.metadata()?;
    if is_ours(&metadata) { Ok((file, metadata)) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

/// Fails where writing a file of this size would end the process with `SIGXFSZ`.
pub(super) fn check_size_limit(size: usize) -> io::Result<()> {
    if size as u64 > file_access::largest_file() { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    check_size_limit(bytes.len())?;
    file_access::restrict_file(File::options().write(true).create_new(true)).open(path)?.write_all(bytes)
}

/// Appends to the one file in which perf looks for JIT'd symbols. A failure only costs perf the names.
pub(crate) fn append_to_perf_map(lines: &str) {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let _ = open(path.as_ref(), File::options().append(true).create(true))
        .and_then(|(mut file, _)| file.write_all(lines.as_bytes()));
}
