//! A module's life, from its inputs to its unloading, and what modules see of each other.

mod address_index;
mod cycles;
mod eager;
mod engine;
mod explain;
mod export;
mod export_index;
mod imports;
mod inlinable;
mod inputs;
mod lazy;
mod loaded;
mod namespace;
mod release;
mod slot;
mod start;
mod suggest;
mod symbol_table;
pub(crate) mod thunks;
mod tiers;
mod toolchain;
mod vector_math;
mod work;

pub(crate) use cycles::Handle;
pub(crate) use engine::{Engine, Recipe, Strategy};
pub(crate) use export::Export;
pub(crate) use imports::ImportSources;
pub(crate) use inlinable::Inlinable;
pub(crate) use loaded::LoadedModule;
pub(crate) use slot::Slot;
pub(crate) use toolchain::Toolchain;
pub(crate) use vector_math::system_routines;
