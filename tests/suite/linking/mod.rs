//! Modules are linked as a static linker and a loader would link a program.

mod archives;
mod warnings;
