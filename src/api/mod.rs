//! The public types, which `lib.rs` exports.

pub(crate) mod abi;
pub(crate) mod builder;
pub(crate) mod compile_process;
pub(crate) mod compiler;
pub(crate) mod function;
mod host_function;
pub(crate) mod info;
pub(crate) mod input;
pub(crate) mod jit;
pub(crate) mod module;
pub(crate) mod module_builder;
pub mod process;
pub mod program;
pub(crate) mod replaceable;
pub(crate) mod symbol;
pub mod untyped;
