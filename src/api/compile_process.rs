//! Lets a program be a compile process.

use std::ffi::OsString;
use std::io::{self, Write};
use std::{env, process};

use crate::compile::process::{ARGUMENT, serve};
use crate::ffi;

/// Acts as a [compile process](crate::JitBuilder::compile_process) and never returns, if this process
/// was started as one. Otherwise it returns at once.
///
/// Call it first in `main`, and your own program can be its compile process:
///
/// ```no_run
/// orcjit::serve_compile_process();
///
/// let jit = orcjit::Jit::builder().compile_process(std::env::current_exe()?).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A compile process is started with the one argument `compile-process`.
pub fn serve_compile_process() {
    serve_compile_process_with(env::args_os().map(OsString::into_encoded_bytes));
}

/// As [`serve_compile_process`], for the C interface. Under an interpreter, the program's arguments are
/// not those of the process.
#[doc(hidden)]
pub fn serve_compile_process_with(arguments: impl Iterator<Item = Vec<u8>>) {
    if arguments.skip(1).eq([ARGUMENT.as_bytes()]) {
        ffi::initialize();
        let Err(error) = serve();
        let _ = writeln!(io::stderr(), "error: a compile process must be started by a JIT: {error}");
        process::exit(1);
    }
}
