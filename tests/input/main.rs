//! No input takes the host process down.

#[path = "../support/mod.rs"]
mod support;

mod files;
mod limits;
mod messages;
mod mistakes;
mod uncompilable;

use orcjit::inkwell::OptimizationLevel;
use orcjit::{Compiler, Input, Jit};
use support::modules::{call, refused};

const X86: &str = "x86_64-unknown-linux-gnu";
const ARM: &str = "aarch64-unknown-linux-gnu";
const MAC: &str = "arm64-apple-macosx";
const WINDOWS: &str = "x86_64-pc-windows-msvc";
const ALL: &[&str] = &[X86, ARM, MAC, WINDOWS];

const GOOD: &str = "define i64 @answer() {\n  ret i64 42\n}\n";

/// A function `f` with a pointer `%p`.
fn function(attributes: &str, body: &str) -> String {
    format!("define void @f(ptr %p) {attributes} {{\n{body}\nret void\n}}\n")
}

/// At -O0 and -O2. An LLVM for x86-64 Windows need not have AArch64, so only there are those
/// targets left out. Every test also has cases for another.
fn compilers(triples: &[&str]) -> Vec<Compiler> {
    let is_optional = |triple| cfg!(all(windows, target_arch = "x86_64")) && [ARM, MAC].contains(&triple);
    let levels = [OptimizationLevel::None, OptimizationLevel::Default];
    let build =
        |triple| levels.map(|level| Jit::builder().opt_level(level).build_compiler_for(triple).unwrap());
    triples.iter().copied().filter(|&triple| !is_optional(triple)).flat_map(build).collect()
}

/// Each of `cases`, a cause and its IR, must be refused for each target.
#[track_caller]
fn refused_for<T: AsRef<str>>(triples: &[&str], cases: &[(&str, T)]) {
    for compiler in compilers(triples) {
        for (cause, ir) in cases {
            let (ir, triple) = (ir.as_ref(), compiler.target().triple());
            let message = compiler.object(Input::ir("bad", ir)).err().map(|error| error.to_string());
            assert!(
                message.as_ref().is_some_and(|message| message.contains(cause)),
                "{triple}: {ir:.400}\n{cause}: {message:?}"
            );
        }
        compiler.object(Input::ir("good", GOOD)).unwrap();
    }
}

#[track_caller]
fn accepted_for<T: AsRef<str>>(triples: &[&str], cases: &[T]) {
    for compiler in compilers(triples) {
        for ir in cases.iter().map(T::as_ref) {
            if let Err(error) = compiler.object(Input::ir("good", ir)) {
                panic!("{}: {ir:.400}\n{error}", compiler.target().triple());
            }
        }
    }
}

/// Runs a scenario in a child, which must pass and write nothing of its own.
#[track_caller]
fn passes_quietly(scenario: impl FnOnce()) {
    if let Some(output) = support::in_child("quietly", scenario) {
        let stderr = support::text(&output.stderr);
        let stdout = support::stdout(output);
        assert_eq!(stderr.split_once("scenario started\n").unwrap().1, "");
        assert!(
            stdout
                .lines()
                .all(|line| line.is_empty() || line.starts_with("running") || line.starts_with("test ")),
            "{stdout}"
        );
    }
}

/// Parses with stock LLVM.
fn parse<'c>(
    context: &'c orcjit::inkwell::context::Context,
    ir: &str,
) -> orcjit::inkwell::module::Module<'c> {
    let text = format!("{ir}\0");
    let buffer =
        orcjit::inkwell::memory_buffer::MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), "ir");
    context.create_module_from_ir(buffer).unwrap()
}

fn bitcode(module: &orcjit::inkwell::module::Module<'_>) -> Vec<u8> {
    let bytes = module.write_bitcode_to_memory().as_slice().to_vec();
    bytes[..bytes.len() / 4 * 4].to_vec()
}
