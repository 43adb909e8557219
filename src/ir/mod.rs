//! Reads text or bitcode, checks it, and adapts it to the target.

pub(crate) mod adapt;
mod adapt_macos;
mod adapt_windows;
pub(crate) mod check;
pub(crate) mod cpu;
pub(crate) mod interface;
pub(crate) mod limits;
pub(crate) mod read;
pub(crate) mod sniff;
mod text;
mod upgrade;
mod vectors;
