//! Files that hold code or its addresses, and so are private to their user.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[cfg(unix)]
mod os {
    use std::fs::{DirBuilder, Metadata, OpenOptions};
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};

    pub fn user() -> u32 {
        // SAFETY: `geteuid` has no preconditions.
        unsafe { libc::geteuid() }
    }

    pub fn only_we_can_write(metadata: &Metadata) -> bool {
        metadata.uid() == user() && metadata.mode() & 0o022 == 0
    }

    pub fn restrict_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
        builder.mode(0o700)
    }

    /// Neither a link nor a pipe that has been put in a file's place is followed or waited for.
    pub fn restrict_file(options: &mut OpenOptions) -> &mut OpenOptions {
        options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
    }

    /// Writing past this would raise `SIGXFSZ`.
    pub fn largest_file() -> u64 {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is a place for the result.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        limit.rlim_cur
    }
}

/// Files inherit their folder's access list, which the user chooses.
#[cfg(windows)]
mod os {
    use std::fs::{DirBuilder, Metadata, OpenOptions};

    pub fn user() -> u32 {
        0
    }

    pub fn only_we_can_write(_: &Metadata) -> bool {
        true
    }

    pub fn restrict_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
        builder
    }

    pub fn restrict_file(options: &mut OpenOptions) -> &mut OpenOptions {
        options
    }

    pub fn largest_file() -> u64 {
        u64::MAX
    }
}

pub(crate) fn is_ours(metadata: &Metadata) -> bool {
    metadata.is_file() && os::only_we_can_write(metadata)
}

pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    os::restrict_folder(DirBuilder::new().recursive(true)).create(path)
}

/// `path`, or a folder of our own in it if others can write there. Either is made if need be.
pub(crate) fn private_folder(path: &Path) -> Option<PathBuf> {
    create_folder(path).ok()?;
    if os::only_we_can_write(&path.metadata().ok()?) {
        return Some(path.to_owned());
    }
    let own = path.join(format!("orcjit-{}", os::user()));
    create_folder(&own).ok()?;
    own.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir() && os::only_we_can_write(&metadata))
        .then_some(own)
}

/// Opens a file that nobody else can have written.
pub(crate) fn open(path: &Path, options: &mut OpenOptions) -> io::Result<(File, Metadata)> {
    let file = os::restrict_file(options).open(path)?;
    let metadata = file.metadata()?;
    if is_ours(&metadata) { Ok((file, metadata)) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

/// Fails where writing a file of this size would end the process with `SIGXFSZ`.
pub(super) fn check_size_limit(size: usize) -> io::Result<()> {
    if size as u64 > os::largest_file() { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    check_size_limit(bytes.len())?;
    os::restrict_file(File::options().write(true).create_new(true)).open(path)?.write_all(bytes)
}

/// perf looks in this one place. A failure only costs it the names.
pub(crate) fn append_to_perf_map(lines: &str) {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let _ = open(path.as_ref(), File::options().append(true).create(true))
        .and_then(|(mut file, _)| file.write_all(lines.as_bytes()));
}
