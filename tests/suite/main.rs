//! The tests that every platform runs. They are one binary, since each must link all of LLVM.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod baseline;
// The script is a program for the machine that builds, which the emulated lanes cannot run.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod build_script;
mod builtins;
mod cache;
mod callbacks;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod compile_process;
#[cfg(feature = "cli")]
mod corpus;
#[cfg(target_os = "linux")]
mod debugger_list;
mod depth;
mod distance;
#[cfg(target_os = "linux")]
mod fork;
mod frontend;
#[cfg(target_arch = "x86_64")]
mod half;
#[cfg(feature = "cli")]
mod help;
#[cfg(target_os = "linux")]
mod keys;
mod layers;
mod layout;
mod lazy;
mod linking;
mod maths;
#[cfg(target_os = "linux")]
mod memory;
mod model;
mod names;
mod narrow;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod programs;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod progress;
mod replaceable;
mod reuse;
#[cfg(feature = "tracing")]
mod spans;
mod startup;
mod switches;
mod tensor;
mod threads;
mod tiers;
#[cfg(feature = "cli")]
mod tools;
mod unwinding;
#[cfg(target_arch = "x86_64")]
mod vectors;
#[cfg(all(windows, target_arch = "x86_64"))]
mod windows;

use support::modules::{call, constant, forward, message, padding, start};
