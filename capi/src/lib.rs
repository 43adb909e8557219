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
mod module_options;
mod options;
mod replaceable;
mod signature;
mod symbol;
mod watch;

use std::ffi::{CStr, c_char, c_int};

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn orcjit_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Acts as a compile process and never returns, if the arguments of `main` say that this process was
/// started as one. Otherwise, or if `argv` is null, it returns at once. Call it first in `main`, and
/// your own program can be given to `orcjit_options_set_compile_process`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_serve_compile_process(argc: c_int, argv: *mut *mut c_char) {
    // SAFETY: by the header's rules, `argv` is null or holds `argc` pointers.
    let arguments =
        unsafe { boundary::array("argv", argv, argc.try_into().unwrap_or(0)) }.unwrap_or_default();
    let arguments = arguments.iter().take_while(|argument| !argument.is_null());
    // SAFETY: by the header's rules, each pointer that is not null is a C string.
    let arguments = arguments.map(|&argument| unsafe { CStr::from_ptr(argument) }.to_bytes().to_vec());
    orcjit::serve_compile_process_with(arguments);
}

/// Runs the `orcjit` command with this process's arguments, and returns its exit status, or exits. It
/// takes over the process, and may start the same program again, so it must be all that `main` does:
/// `int main(void) { return orcjit_main(); }`
#[unsafe(no_mangle)]
pub extern "C-unwind" fn orcjit_main() -> c_int {
    orcjit::command::main()
}
