//! Keeps files private to their user, by their owner and mode.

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

/// Makes a new file private. If a symbolic link or a FIFO has been put in the file's place, opening it
/// neither follows the link nor blocks.
pub fn restrict_file(options: &mut OpenOptions) -> &mut OpenOptions {
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
}

/// The limit on a file's size. Writing past it would raise `SIGXFSZ`.
pub fn largest_file() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is a place for the result.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
