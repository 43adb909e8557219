//! A module's life, from its inputs to its unloading, and what modules see of each other.

mod engine;
mod export_index;
mod imports;
mod lazy;
mod loaded;
mod namespace;
mod release;
mod start;
mod suggest;
pub(crate) mod thunks;
mod toolchain;

pub(crate) use engine::Engine;
pub(crate) use loaded::{Export, LoadedModule};
pub(crate) use toolchain::Toolchain;
