//! The `orcjit` command, as a call into the C library beside it. `hatch_build.py` tells the linker where
//! that is. Like `src/bin/orcjit.rs`, it has no Rust `main`.
#![no_main]

use std::ffi::{c_char, c_int};

#[cfg_attr(windows, link(name = "orcjit", kind = "raw-dylib"))]
#[cfg_attr(not(windows), link(name = "orcjit"))]
unsafe extern "C-unwind" {
    safe fn orcjit_main() -> c_int;
}

#[unsafe(no_mangle)]
extern "C-unwind" fn main(_: c_int, _: *const *const c_char) -> c_int {
    orcjit_main()
}
