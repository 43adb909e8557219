//! What Linux and macOS have in common.

pub(super) mod child;
pub(crate) mod compact_unwind;
pub(super) mod eh_frame;
pub(super) mod file_access;
pub(super) mod frames;
pub(crate) mod keys;
pub(super) mod library;
pub(super) mod mapping;
pub(super) mod process;
pub(super) mod signals;
