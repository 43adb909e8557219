//! The tests that every platform runs. They are one binary, since each must link all of LLVM.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod builtins;
mod cache;
mod callbacks;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod corpus;
mod distance;
#[cfg(target_os = "linux")]
mod hardening;
#[cfg(target_os = "linux")]
mod keys;
mod lazy;
#[cfg(target_os = "linux")]
mod memory;
mod model;
mod names;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod programs;
mod replaceable;
mod startup;
mod tensor;
#[cfg(feature = "cli")]
mod tools;
mod unwinding;
#[cfg(all(windows, target_arch = "x86_64"))]
mod windows;

use orcjit::JitModule;

/// IR for a function that returns a number.
fn constant(name: &str, value: i64) -> String {
    format!("define i64 @{name}() {{ ret i64 {value} }}\n")
}

/// IR for a function that returns what another does.
fn forward(name: &str, callee: &str) -> String {
    format!("declare i64 @{callee}()  define i64 @{name}() {{ %r = call i64 @{callee}()  ret i64 %r }}\n")
}

/// IR for variables that nothing uses.
fn padding(count: usize) -> String {
    (0..count).map(|n| format!("\n@padding{n} = global i8 0\n")).collect()
}

#[track_caller]
fn call(module: &JitModule, name: &str) -> i64 {
    let function = module.function::<unsafe extern "C" fn() -> i64>(name).unwrap();
    // SAFETY: the tests only call their own IR with this, and its type was checked.
    unsafe { function.call() }
}

#[track_caller]
fn start(module: &JitModule) {
    // SAFETY: the tests only start their own IR.
    unsafe { module.run_constructors() }.unwrap();
}

#[track_caller]
fn message<T: std::fmt::Debug>(result: orcjit::Result<T>) -> String {
    result.unwrap_err().to_string()
}
