//! The C interface of orcjit.
//!
//! Doc comments here become `include/orcjit.h`. "The header's rules", which `SAFETY` comments
//! cite, are what its callers promise; `cbindgen.toml` has them.

mod boundary;
mod buffer;
mod compiler;
mod description;
mod error;
mod jit;
mod module;
mod options;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn orcjit_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
