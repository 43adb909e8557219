//! What Linux and macOS have in common.

mod compact_unwind;
pub(super) mod eh_frame;
pub(super) mod frames;
pub(crate) mod keys;
pub(super) mod library;
pub(super) mod mapping;
pub(super) mod process;
pub(super) mod signals;
