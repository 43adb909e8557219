//! Finds compiler-rt's builtins archive for the target.

use std::fs;
use std::path::{Path, PathBuf};

use crate::llvm::Llvm;
use crate::{var, watched};

pub fn find(llvm: &Llvm) -> Result<PathBuf, String> {
    if let Some(path) = watched("ORCJIT_BUILTINS") {
        return Ok(path);
    }
    let major = llvm.major;
    let roots = [
        Path::new(&llvm.query("--libdir")?).join(format!("clang/{major}/lib")),
        // Fedora keeps clang's resources apart from LLVM's libraries.
        Path::new(&llvm.query("--prefix")?).join(format!("lib/clang/{major}/lib")),
        PathBuf::from(format!("/usr/lib/clang/{major}/lib")),
    ];
    let mut roots = Vec::from(roots);
    // An LLVM that is unpacked for a cross build may have none. Debian's for 22 serves from 21 on:
    // before that, Windows passed `fp128` in another way.
    if var("HOST") != var("TARGET") {
        let majors = [major].into_iter().chain((major >= 21).then_some(22));
        roots.extend(
            majors.map(|major| PathBuf::from(format!("/usr/lib/llvm-{major}/lib/clang/{major}/lib"))),
        );
    }
    roots.iter().flat_map(|root| candidates(root)).find(|path| path.is_file()).ok_or_else(|| {
        let problem =
            format!("found no compiler-rt builtins for {} in {}", var("TARGET"), roots[0].display());
        llvm.advice(&problem) + "\nORCJIT_BUILTINS names the archive, if it is elsewhere."
    })
}

/// The paths under `root` at which the archive may be. compiler-rt is laid out either by OS or by triple.
fn candidates(root: &Path) -> Vec<PathBuf> {
    let (arch, os) = (var("CARGO_CFG_TARGET_ARCH"), var("CARGO_CFG_TARGET_OS"));
    let mut paths = match os.as_str() {
        "macos" => vec![root.join("darwin/libclang_rt.osx.a")],
        _ => vec![
            root.join(format!("{os}/libclang_rt.builtins-{arch}.a")),
            root.join(format!("{os}/clang_rt.builtins-{arch}.lib")),
        ],
    };
    for folder in fs::read_dir(root).into_iter().flatten().flatten() {
        let name = folder.file_name().to_string_lossy().into_owned();
        if name.starts_with(&format!("{arch}-")) && name.contains(&os) {
            paths.extend(
                ["libclang_rt.builtins.a", "clang_rt.builtins.lib"].map(|file| folder.path().join(file)),
            );
        }
    }
    paths
}

/// Whether the archive is from before LLVM 23, as far as its path tells, and the code generator is
/// not. They then disagree on how Windows returns an `fp128`.
pub fn predates_fp128_in_memory(llvm: &Llvm, archive: &Path) -> bool {
    let mut folders = archive.iter().skip_while(|folder| *folder != "clang");
    let major = folders.find_map(|folder| folder.to_str()?.parse::<u32>().ok());
    llvm.major >= 23 && major.is_some_and(|major| major < 23)
}
