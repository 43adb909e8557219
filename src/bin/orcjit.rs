//! The `orcjit` command.
//!
//! It has no Rust `main`, whose signal handlers and panic guard would change how a program
//! behaves: `SIGPIPE` would be ignored, and `pthread_exit` would abort.
#![no_main]

use std::ffi::{c_char, c_int};

#[unsafe(no_mangle)]
extern "C-unwind" fn main(_: c_int, _: *const *const c_char) -> c_int {
    orcjit::command::main()
}
