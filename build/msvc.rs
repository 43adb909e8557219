//! What LLVM's archives for Windows need before they link.

use std::fs;
use std::path::{Path, PathBuf};

use crate::llvm::Llvm;
use crate::var;

/// LLVM and Rust must use the same kind of C runtime. The linker's own complaint does not say
/// what to change.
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
             Set RUSTFLAGS=-Ctarget-feature={sign}crt-static, or the same in .cargo/config.toml."
        ));
    }
    Ok(())
}

/// LLVM's releases ask for a libxml2 that they do not ship. Only the manifest tool calls it, so an
/// empty library of that name will do.
pub fn supply_libxml2(llvm: &Llvm) -> Result<(), String> {
    let libdir = PathBuf::from(llvm.query("--libdir")?);
    let wanted = llvm.query("--system-libs").unwrap_or_default();
    for file in wanted.split_whitespace().filter(|file| matches!(*file, "xml2s.lib" | "libxml2s.lib")) {
        if !libdir.join(file).is_file() {
            // The shim's library is there too, so the folder is searched.
            let source = PathBuf::from(var("OUT_DIR")).join("no_libxml2.c");
            fs::write(&source, "int orcjit_no_libxml2;\n").map_err(|e| e.to_string())?;
            cc::Build::new()
                .file(source)
                .cargo_metadata(false)
                .try_compile(file.trim_end_matches(".lib"))
                .map_err(|e| format!("cannot make an empty {file}: {e}"))?;
        }
    }
    Ok(())
}
