//! What Linux and macOS have in common.

pub(super) mod eh_frame;
pub(super) mod library;
pub(super) mod mapping;
pub(super) mod process;
