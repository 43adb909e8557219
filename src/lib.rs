//! A JIT for LLVM IR that is right on this host with no options.
//!
//! ```
//! use orcjit::Jit;
//!
//! let jit = Jit::new()?;
//! let module = jit.add_ir("add.ll", "define i32 @add(i32 %a, i32 %b) { %s = add i32 %a, %b  ret i32 %s }")?;
//! let add = module.function::<unsafe extern "C" fn(i32, i32) -> i32>("add")?;
//! assert_eq!(unsafe { add.call(2, 3) }, 5);
//! # Ok::<(), orcjit::Error>(())
//! ```
//!
//! Start with [`Jit`]. The [manual] covers building, frontends, platforms and the rest.
//!
//! # Guarantees
//!
//! 1. A module links and runs wherever it lands, however far from other modules and the host.
//! 2. Code uses what this CPU and OS allow, and nothing else.
//! 3. The helpers that LLVM's code generator calls are there, with the right ABI.
//! 4. The system's unwinder sees a module's frames exactly while its code is mapped.
//! 5. No page is writable and executable at once, and a forked child cannot change its parent's
//!    code.
//! 6. Unloading gives back pages, mappings, names and unwind tables.
//!
//! # Trust
//!
//! Input is trusted like a library that one links: this is no sandbox. Mistakes in it get an
//! [`Error`], but corrupted bitcode, and a few valid modules, can crash LLVM itself. A
//! [compile process](JitBuilder::compile_process) turns those into errors too.

// The command names the crate as a user would, since tests and examples include some of its files.
#[cfg(feature = "cli")]
extern crate self as orcjit;

// In the order of their layers: each imports only from those after it.
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod command;

mod api;

mod modules;

mod link;

mod place;

mod compile;

mod prepare;

mod read;

mod runtime;

mod target;

mod ffi;

mod sys;

mod base;

// `dynasm!` expects `dynasmrt::aarch64`. Standing in for that crate keeps code under the MPL out of users' programs.
extern crate self as dynasmrt;
pub use inkwell;

pub use crate::api::abi::{Abi, FunctionType, HostClosure, HostFunction, Signature, UnwindingClosure};
pub use crate::api::builder::{JitBuilder, OptLevel};
pub use crate::api::compile_process::serve_compile_process;
#[doc(hidden)]
pub use crate::api::compile_process::serve_compile_process_with;
pub use crate::api::compiler::Compiler;
pub use crate::api::function::Function;
pub use crate::api::info::{Host, Report, Stats};
pub use crate::api::input::{Input, IrModule};
pub use crate::api::jit::Jit;
pub use crate::api::module::JitModule;
pub use crate::api::module_builder::ModuleBuilder;
#[doc(hidden)]
pub use crate::api::process;
#[doc(hidden)]
pub use crate::api::program;
pub use crate::api::replaceable::{Replaceable, Replaced};
pub use crate::api::symbol::Symbol;
#[doc(hidden)]
pub use crate::api::untyped;
pub use crate::base::error::{Error, Result};
use crate::base::immediates as aarch64;
#[doc(hidden)]
pub use crate::base::remedy::Caller;
pub use crate::compile::FpContract;
pub use crate::modules::Warning;
pub use crate::target::Target;

/// The manual, with one module for each page.
#[cfg(all(doc, not(doctest)))]
#[allow(rustdoc::all, reason = "the pages are plain Markdown")]
pub mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}

#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/migrating.md"), include_str!("../docs/frontends.md"), include_str!("../docs/tiers.md"), include_str!("../docs/baseline.md"))]
struct Manual;
