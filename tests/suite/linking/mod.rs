//! Modules are linked as a static linker and a loader would link a program.

mod archives;
#[cfg(target_os = "linux")]
mod complex;
mod introspection;
mod lto;
mod operators;
mod strategies;
mod trampolines;
mod warnings;
