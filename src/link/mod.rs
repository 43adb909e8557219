//! From objects to code in memory, with every name bound.

mod builtins;
mod image;
#[cfg(all(test, target_os = "linux"))]
mod mach_o_tests;
mod names;
pub(crate) mod object;
mod registry;
mod startup;
mod tools;
mod x18;

pub(crate) use builtins::ORIGIN as BUILTINS_ORIGIN;
pub(crate) use image::{Image, Linked, Linker, Resolver, Symbol, require_all};
pub(crate) use names::{Binding, Definition, Names, Scope};
pub(crate) use startup::Startup;
pub(crate) use tools::Tools;
