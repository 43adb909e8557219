//! Runs the programs of this folder, as whichever compiler has built them.

use std::thread;

use orcjit::{Input, Jit, JitModule};

use crate::support::clang;
use crate::support::modules::{call, start};

pub const C: &str = include_str!("thread_locals.c");
const CPP: &str = include_str!("thread_locals.cpp");

/// Compiles a source with these flags.
pub type Compile<'a> = &'a dyn Fn(&[&str], &str) -> Vec<u8>;

/// The program's modules: with its other half as an object and as IR, and with either half first.
fn modules(compile: Compile<'_>, flags: &[&str], source: &str) -> Vec<JitModule> {
    let with = |more: &[&'static str]| [flags, &["-fPIC", "-c"], more].concat();
    let (main, other) = (compile(&with(&[]), source), compile(&with(&["-DOTHER"]), source));
    let ir = clang(&[flags[0], "-O1", "-fPIC", "-c", "-emit-llvm", "-DOTHER"], source);
    let add = |inputs: [&Vec<u8>; 2]| {
        let added = Jit::new().unwrap().add_all(inputs.map(|input| Input::bytes("input", input)));
        added.inspect(start).unwrap_or_else(|error| panic!("{flags:?}: {error}"))
    };
    [[&main, &other], [&other, &main], [&main, &ir], [&ir, &main]].map(add).into()
}

/// Calls a function on a new thread, and waits until that has run its destructors.
pub fn call_on_thread(module: &JitModule, name: &str) -> i64 {
    thread::scope(|scope| scope.spawn(|| call(module, name)).join().unwrap())
}

pub fn check_c(compile: Compile<'_>, flags: &[&str]) {
    for (number, module) in modules(compile, &[&["-xc"], flags].concat(), C).iter().enumerate() {
        let lines = [call(module, "check"), call_on_thread(module, "check"), call_on_thread(module, "check")];
        assert_eq!(lines, [0; 3], "{flags:?}, module {number}");
    }
}

pub fn check_cpp(compile: Compile<'_>, flags: &[&str]) {
    for (number, module) in
        modules(compile, &[&["-xc++", "-std=c++17"], flags].concat(), CPP).iter().enumerate()
    {
        let results = [call_on_thread(module, "use"), call_on_thread(module, "use"), call(module, "totals")];
        assert_eq!(results, [102, 102, 406], "{flags:?}, module {number}");
    }
}
