//! Text through the checks and LLVM. Bitcode is left out, since LLVM's reader trusts it.
#![no_main]

use std::sync::LazyLock;

use orcjit::inkwell::OptimizationLevel;
use orcjit::{Compiler, Input, Jit};

static COMPILER: LazyLock<Compiler> =
    LazyLock::new(|| Jit::builder().opt_level(OptimizationLevel::None).build_compiler().unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = COMPILER.object(Input::ir("fuzz", text)) {
        assert!(!error.to_string().contains(|c: char| c.is_control() && c != '\n'));
    }
});
