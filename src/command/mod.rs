//! The `orcjit` command. It is in the library so that the C library can offer it too, and a wheel needs
//! only one copy of LLVM. It uses nothing but what the crate exports.

mod host;
mod options;
mod progress;
mod selftest;
mod stats;

use std::error::Error;
use std::ffi::{OsString, c_int};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use clap::Parser;
use orcjit::{Caller, Input, JitModule, program};

use self::options::{Command, CommandLine, Options};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Runs the command with this process's arguments, and returns its exit status.
pub fn main() -> c_int {
    orcjit::serve_compile_process();
    let CommandLine { command, options } = CommandLine::parse();
    let outcome = match command {
        Command::Run { files, arguments } => run(&options, &files, arguments),
        Command::Check { files } => check(&options, &files).map(|()| 0),
        Command::Emit { file, asm, target, output } => {
            emit(&options, file, asm, target.as_deref(), output.as_deref()).map(|()| 0)
        }
        Command::Host { json } => host::print(&options, json).map(|()| 0),
        Command::Selftest { only: None } => selftest::run_all(&options).map(|()| 0),
        Command::Selftest { only: Some(name) } => {
            selftest::run_one(&options, &name).and_then(|checked| print(checked.as_bytes())).map(|()| 0)
        }
    };
    outcome.unwrap_or_else(|error| {
        let message = match error.downcast_ref::<orcjit::Error>() {
            Some(error) => error.message_for(Caller::CommandLine).to_string(),
            None => error.to_string(),
        };
        // If standard error cannot be written, there is nowhere left to report that.
        let _ = writeln!(io::stderr(), "error: {message}");
        1
    })
}

fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Standard input, if one of `files` names it.
fn standard_input(files: &[PathBuf]) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    if files.iter().any(|file| is_standard(file)) {
        // Reading stops one byte past the limit on inputs, so that an endless pipe is refused.
        io::stdin()
            .take((1 << 30) + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| format!("cannot read standard input: {error}"))?;
    }
    Ok(bytes)
}

fn input<'a>(file: &Path, standard_input: &'a [u8]) -> Input<'a> {
    if is_standard(file) { Input::bytes("<stdin>", standard_input) } else { Input::file(file) }
}

fn jit_with_libraries(options: &Options) -> Outcome<orcjit::Jit> {
    // SAFETY: the user asked for these libraries' code to run, and for a program that may name others.
    Ok(unsafe { program::jit(options.builder(), &options.dependencies()) }?)
}

/// Compiles and links the files. In a lazy module, that includes all that `entry` can reach.
fn link(options: &Options, files: &[PathBuf], entry: Option<&str>) -> Outcome<&'static JitModule> {
    let jit = jit_with_libraries(options)?;
    let piped = standard_input(files)?;
    let module = progress::while_compiling(|| {
        // SAFETY: the JIT is from `program::jit`, and none of our threads runs a library's code.
        let module = unsafe { program::link(&jit, files.iter().map(|file| input(file, &piped))) }?;
        entry.map_or(Ok(module), |entry| module.address(entry).map(|_| module))
    })?;
    for warning in module.warnings() {
        // If standard error cannot be written, the program should still run.
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
    Ok(module)
}

fn check(options: &Options, files: &[PathBuf]) -> Outcome<()> {
    let module = link(options, files, None)?;
    if options.stats {
        stats::print(module);
    }
    Ok(())
}

fn run(options: &Options, files: &[PathBuf], arguments: Vec<OsString>) -> Outcome<c_int> {
    if options.stats {
        stats::hook_exit();
    }
    // SAFETY: no other thread exists yet.
    unsafe { program::set_name(files[0].as_os_str()) };
    let module = link(options, files, Some("main"))?;
    if options.stats {
        stats::print_at_exit(module);
    }
    // SAFETY: the user asked for this program to run, and the process is there for nothing else.
    Ok(unsafe { module.run_main(iter::once(files[0].clone().into()).chain(arguments)) }?)
}

fn emit(
    options: &Options,
    file: PathBuf,
    asm: bool,
    target: Option<&str>,
    output: Option<&Path>,
) -> Outcome<()> {
    let compiler = match target {
        Some(triple) => options.builder().build_compiler_for(triple)?,
        // The libraries may have vector routines, which only a JIT can look for.
        None if options.vector_math && !options.dependencies().is_empty() => {
            jit_with_libraries(options)?.compiler().clone()
        }
        None => options.builder().build_compiler()?,
    };
    let piped = standard_input(std::slice::from_ref(&file))?;
    let input = input(&file, &piped);
    let bytes = progress::while_compiling(|| {
        if asm { compiler.assembly(input).map(String::into_bytes) } else { compiler.object(input) }
    })?;
    match output.filter(|path| !is_standard(path)) {
        Some(path) => Ok(fs::write(path, bytes).map_err(|error| format!("cannot write {path:?}: {error}"))?),
        None => print(&bytes),
    }
}

fn print(bytes: &[u8]) -> Outcome<()> {
    let mut out = io::stdout();
    Ok(out
        .write_all(bytes)
        .and_then(|()| out.flush())
        .map_err(|error| format!("cannot write to standard output: {error}"))?)
}
