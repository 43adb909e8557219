//! Modules are linked as a static linker and a loader would link a program.

mod archives;
#[cfg(target_os = "linux")]
mod complex;
mod introspection;
mod lto;
mod operators;
mod strategies;
mod trampolines;
// Mach-O has no COMDATs, and names its sections otherwise. `src/tests/formats.rs` has its aliases.
#[cfg(not(target_os = "macos"))]
mod groups;
#[cfg(not(target_os = "macos"))]
mod modes;
#[cfg(not(target_os = "macos"))]
mod sections;
#[cfg(target_os = "linux")]
mod thread_locals;
#[cfg(target_os = "linux")]
mod versions;
mod warnings;
