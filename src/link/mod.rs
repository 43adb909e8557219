//! From objects to code in memory, with every name bound.

mod builtins;
mod image;
mod names;
pub(crate) mod object;
mod registry;
mod startup;

pub(crate) use builtins::ORIGIN as BUILTINS_ORIGIN;
pub(crate) use image::{Image, Linked, Linker, Symbol};
pub(crate) use names::{Definition, Names, Scope};
pub(crate) use startup::Startup;
