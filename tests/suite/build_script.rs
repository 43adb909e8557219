//! What `build.rs` refuses, with its variables set as cargo would set them.

use std::process::Command;

/// What the script prints for a Linux target with this C library, and with no LLVM feature on.
fn refusal(library: &str) -> String {
    let output = Command::new(env!("ORCJIT_BUILD_SCRIPT"))
        .env_clear()
        .env("TARGET", format!("aarch64-unknown-linux-{library}"))
        .envs([("CARGO_CFG_TARGET_OS", "linux"), ("CARGO_CFG_TARGET_ARCH", "aarch64")])
        .env("CARGO_CFG_TARGET_ENV", library)
        .output()
        .unwrap();
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn musl_is_refused_with_the_target_to_use() {
    let musl = refusal("musl");
    assert!(musl.contains("cargo::error=orcjit needs glibc"), "{musl}");
    assert!(musl.contains("Build for aarch64-unknown-linux-gnu"), "{musl}");

    // The control: with glibc, the script goes on to its next check.
    let gnu = refusal("gnu");
    assert!(gnu.contains("needs one LLVM version feature") && !gnu.contains("glibc"), "{gnu}");
}
