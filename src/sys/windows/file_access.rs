//! The counterpart of Unix's file modes, which has nothing to do: a file inherits its folder's access
//! list, which the user chooses.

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
