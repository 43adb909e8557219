//! Compiles the shim against the LLVM that llvm-sys found, and embeds compiler-rt's builtins.

#[path = "build/builtins.rs"]
mod builtins;
#[path = "build/llvm.rs"]
mod llvm;
#[path = "build/manual.rs"]
mod manual;
#[path = "build/msvc.rs"]
mod msvc;
#[path = "build/shim.rs"]
mod shim;

use std::path::PathBuf;
use std::{env, fs, process};

fn main() {
    if let Err(message) = build() {
        for line in message.lines() {
            println!("cargo::error={line}");
        }
        process::exit(1);
    }
}

fn build() -> Result<(), String> {
    require_glibc()?;
    println!("cargo::rerun-if-changed=shim");
    if let Ok(script) = env::current_exe() {
        // `tests/suite/build_script.rs` runs this script for targets that have no toolchain here.
        println!("cargo::rustc-env=ORCJIT_BUILD_SCRIPT={}", script.display());
    }
    let major = llvm::selected_major()?;
    // `docs` is not watched, since each change to a page would then compile the shim again.
    manual::modules("docs".as_ref())
        .and_then(|modules| fs::write(PathBuf::from(var("OUT_DIR")).join("manual.rs"), modules))
        .map_err(|e| format!("cannot copy the manual: {e}"))?;
    let embedded = PathBuf::from(var("OUT_DIR")).join("builtins.a");
    let (archive, origin) = if watched("DOCS_RS").is_some() {
        (Vec::new(), String::new())
    } else {
        let llvm = llvm::Llvm::find(major)?;
        let path = builtins::find(&llvm)?;
        println!("cargo::rerun-if-changed={}", path.display());
        if var("CARGO_CFG_TARGET_ENV") == "msvc" {
            msvc::check_runtime(&llvm)?;
            msvc::check_explicit_target(&llvm)?;
            msvc::supply_missing_libraries(&llvm)?;
            if builtins::predates_fp128_in_memory(&llvm, &path) {
                println!("cargo::rustc-env=ORCJIT_BUILTINS_RETURN_FP128_IN_XMM0=1");
            }
        }
        shim::compile(&llvm)?;
        let archive = fs::read(&path).map_err(|e| format!("cannot read {}: {e}", path.display()))?;
        (archive, path.file_name().unwrap_or_default().to_string_lossy().into_owned())
    };
    println!("cargo::rustc-env=ORCJIT_BUILTINS_NAME={origin}");
    fs::write(&embedded, archive).map_err(|e| format!("cannot write {}: {e}", embedded.display()))
}

/// On Linux, modules' exit handlers and thread-local destructors are built on functions that only
/// glibc has, such as `on_exit` and `__cxa_thread_atexit_impl`.
fn require_glibc() -> Result<(), String> {
    if var("CARGO_CFG_TARGET_OS") != "linux" || var("CARGO_CFG_TARGET_ENV") == "gnu" {
        return Ok(());
    }
    Err(format!(
        "orcjit needs glibc on Linux, and the target {} has another C library.\n\
         Build for {}-unknown-linux-gnu, on a distribution that has glibc.",
        var("TARGET"),
        var("CARGO_CFG_TARGET_ARCH")
    ))
}

/// A variable that cargo sets; empty if it does not apply to this target.
fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A variable that the user may set.
fn watched(name: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).map(PathBuf::from)
}
