//! Finds the LLVM that the cargo features ask for.

use std::path::PathBuf;
use std::process::Command;

use crate::{var, watched};

const SUPPORTED: std::ops::RangeInclusive<u32> = 19..=23;

/// The major version of the one `llvmNN-1` feature that is on.
pub fn selected_major() -> Result<u32, String> {
    let on: Vec<u32> =
        SUPPORTED.filter(|major| !var(&format!("CARGO_FEATURE_LLVM{major}_1")).is_empty()).collect();
    match on[..] {
        [major] => Ok(major),
        [] => Err("orcjit needs one LLVM version feature, such as `llvm22-1`".into()),
        _ => {
            let names: Vec<String> = on.iter().map(|major| format!("`llvm{major}-1`")).collect();
            Err(format!(
                "orcjit takes one LLVM version, but {} are on.\n\
                 `llvm22-1` is a default feature: to choose another, set `default-features = false`.",
                names.join(" and ")
            ))
        }
    }
}

pub struct Llvm {
    pub major: u32,
    config: PathBuf,
}

impl Llvm {
    pub fn find(major: u32) -> Result<Self, String> {
        // llvm-sys names its choice, unless it was told not to link.
        let config = watched(&format!("DEP_LLVM_{major}_CONFIG_PATH"))
            .or_else(|| Some(watched(&format!("LLVM_SYS_{major}1_PREFIX"))?.join("bin/llvm-config")))
            .unwrap_or_else(|| format!("llvm-config-{major}").into());
        let llvm = Self { major, config };
        match llvm.query("--version") {
            Ok(version) if version.starts_with(&format!("{major}.")) => Ok(llvm),
            // llvm-sys accepts any newer LLVM, whose C++ API is not the one that the shim expects.
            Ok(version) => Err(llvm.advice(&format!("found LLVM {version}, but needs LLVM {major}"))),
            Err(_) => Err(llvm.advice(&format!("found no LLVM {major}"))),
        }
    }

    pub fn query(&self, flag: &str) -> Result<String, String> {
        let failed = |why: String| format!("`{} {flag}` failed: {why}", self.config.display());
        let output = Command::new(&self.config).arg(flag).output().map_err(|e| failed(e.to_string()))?;
        if !output.status.success() {
            return Err(failed(String::from_utf8_lossy(&output.stderr).into_owned()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// `problem`, followed by what to install on each platform.
    pub fn advice(&self, problem: &str) -> String {
        let major = self.major;
        format!(
            "orcjit {problem}. Install LLVM {major} with compiler-rt, and a C++ compiler:\n\
             \x20 Debian, Ubuntu: apt install llvm-{major}-dev libclang-rt-{major}-dev libpolly-{major}-dev libzstd-dev zlib1g-dev libxml2-dev g++\n\
             \x20 Fedora:         dnf install {{llvm-devel,llvm-static,compiler-rt}}'(major) = {major}' libzstd-devel zlib-devel libxml2-devel libffi-devel gcc-c++\n\
             \x20 macOS:          brew install llvm@{major} zstd\n\
             \x20 Windows:        unpack clang+llvm-{major}.1.*-x86_64-pc-windows-msvc.tar.xz from LLVM's releases\n\
             Where the system has no such packages, `scripts/setup cargo ...` in orcjit's repository uses conda-forge's.\n\
             If `llvm-config-{major}` is not on PATH, set LLVM_SYS_{major}1_PREFIX to the folder that holds bin/llvm-config."
        )
    }
}
