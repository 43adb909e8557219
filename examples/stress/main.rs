//! A long-lived process: takes gigabytes between compiles, keeps many modules, and cycles through
//! more, with orcjit, inkwell's `ExecutionEngine` and a stock LLJIT.
//!
//! `cargo run --example stress` takes seconds. `cargo run --release --example stress -- --full`
//! runs the full sizes. It reads `/proc`, so it needs Linux; elsewhere, run `orcjit selftest`.
#![allow(dead_code, reason = "the tests and `orcjit selftest` use the rest of the shared modules")]

#[path = "../../src/command/selftest/churn.rs"]
mod churn;
#[path = "../../src/command/selftest/distance.rs"]
mod distance;
mod engines;
#[path = "../../tests/support/peers.rs"]
mod peers;
mod scenarios;
#[path = "../../src/command/selftest/space/mod.rs"]
mod space;
#[cfg(target_os = "linux")]
mod table;
#[path = "../../tests/support/usage.rs"]
mod usage;

fn main() -> engines::Outcome<std::process::ExitCode> {
    #[cfg(target_os = "linux")]
    return table::main();
    #[cfg(not(target_os = "linux"))]
    Err("this example needs Linux; run `orcjit selftest`".into())
}
