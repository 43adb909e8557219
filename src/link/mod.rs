//! Links objects into an image in memory. The caller supplies every import's address, so nothing
//! here knows of modules, of their names, or of the compiler.

pub(crate) mod builtins;
mod elf;
mod image;
mod layout_names;
mod linker;
pub(crate) mod object;
mod startup;
mod tools;
pub(crate) mod x18;

pub(crate) use builtins::{Builtins, ORIGIN as BUILTINS_ORIGIN};
pub(crate) use image::{DefinedSymbol, FunctionRange, Image, Linked};
pub(crate) use linker::{LinkUnit, Linker, require_all};
pub(crate) use startup::Startup;
pub(crate) use tools::Tools;
