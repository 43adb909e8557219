//! What LLVM's archives for Windows need before they link.

use std::fs;
use std::path::{Path, PathBuf};

use crate::llvm::Llvm;
use crate::var;

/// Checks that LLVM and Rust use the same kind of C runtime. The linker's own complaint does not say what
/// to change.
pub fn check_runtime(llvm: &Llvm) -> Result<(), String> {
    let Ok(library) = fs::read(Path::new(&llvm.query("--libdir")?).join("LLVMDemangle.lib")) else {
        return Ok(());
    };
    let mentions = |text: &[u8]| library.windows(text.len()).any(|window| window == text);
    let rust_is_static = var("CARGO_CFG_TARGET_FEATURE").split(',').any(|feature| feature == "crt-static");
    let (other, kind, sign) = match rust_is_static {
        true => (b"RuntimeLibrary=MD_", "dynamic", '-'),
        false => (b"RuntimeLibrary=MT_", "static", '+'),
    };
    if mentions(other) {
        return Err(format!(
            "this LLVM uses the {kind} C runtime, so Rust must too.\n\
             Set RUSTFLAGS and RUSTDOCFLAGS to -Ctarget-feature={sign}crt-static, and build with `--target {}`.",
            var("TARGET")
        ));
    }
    Ok(())
}

/// Refuses `+crt-static` without `--target`, where llvm-sys would fail to find `psapi`.
///
/// cargo then applies the flag to build scripts too. That of llvm-sys takes it as a request to bundle
/// Windows's import libraries, which rustc finds only in folders that it is told of
/// (<https://github.com/wavefnd/Wave/issues/608>). This check can go when llvm-sys links those libraries
/// dynamically.
pub fn check_explicit_target(llvm: &Llvm) -> Result<(), String> {
    let may_find_them = var("CARGO_ENCODED_RUSTFLAGS").split('\x1f').any(|flag| flag.starts_with("-L"))
        || Path::new(&llvm.query("--libdir")?).join("psapi.lib").is_file();
    if cfg!(target_feature = "crt-static") && !may_find_them {
        return Err(format!(
            "with +crt-static, llvm-sys cannot find `psapi` unless cargo is given the target.\n\
             Build with `--target {}`, or set CARGO_BUILD_TARGET to it.",
            var("TARGET")
        ));
    }
    Ok(())
}

/// LLVM's releases ask for libraries that they do not ship, so this makes an empty one for each.
///
/// Only the manifest tool calls libxml2. LLVM 23 does call zlib and zstd, and gets their code from
/// the crates `libz-sys` and `zstd-sys`, whose libraries have other names.
///
/// This can go when the releases are complete: <https://github.com/llvm/llvm-project/issues/172890>.
pub fn supply_missing_libraries(llvm: &Llvm) -> Result<(), String> {
    let libdir = PathBuf::from(llvm.query("--libdir")?);
    for wanted in llvm.query("--system-libs")?.split_whitespace() {
        // zstd comes with its path on the machine that built the release, which llvm-sys drops.
        let file = Path::new(wanted).file_name().unwrap_or_default().to_string_lossy();
        let can_be_empty = match &*file {
            "xml2s.lib" | "libxml2s.lib" => true,
            "zs.lib" | "zstd_static.lib" => llvm.major >= 23,
            _ => false,
        };
        if can_be_empty && !libdir.join(wanted).is_file() && !libdir.join(&*file).is_file() {
            // The shim's library is there too, so the folder is searched.
            let source = PathBuf::from(var("OUT_DIR")).join("empty.c");
            fs::write(&source, "int orcjit_empty_library;\n").map_err(|e| e.to_string())?;
            cc::Build::new()
                .file(source)
                .cargo_metadata(false)
                .try_compile(file.trim_end_matches(".lib"))
                .map_err(|e| format!("cannot make an empty {file}: {e}"))?;
        }
    }
    Ok(())
}
