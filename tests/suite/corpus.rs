//! The programs of `../shared/corpus`, when that is there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::padding;
use crate::support::{in_child, is_emulated, orcjit, peers, shared, stdout, text};

const NATIVE: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

/// Only the `neutral_` programs are portable.
fn programs() -> Vec<PathBuf> {
    let files = shared("corpus")
        .into_iter()
        .flat_map(|corpus| fs::read_dir(corpus).unwrap())
        .map(|entry| entry.unwrap().path());
    files
        .filter(|path| {
            path.extension().is_some_and(|extension| extension == "ll") && (NATIVE || is(path, "neutral_"))
        })
        .collect()
}

fn is(program: &Path, prefix: &str) -> bool {
    program.file_name().unwrap().to_string_lossy().starts_with(prefix)
}

#[track_caller]
fn check(program: &Path, command: &mut Command) {
    let output = command.output().unwrap();
    let expected = text(&fs::read(program.with_extension("expected")).unwrap());
    assert!(
        output.status.success() && text(&output.stdout) == expected && output.stderr.is_empty(),
        "{command:?}: {output:?}"
    );
}

fn check_all(options: &[&str]) {
    programs().iter().for_each(|program| check(program, orcjit().arg("run").args(options).arg(program)));
}

#[test]
fn unoptimised() {
    check_all(&["-O0"]);
}

#[test]
fn optimised() {
    check_all(&["-O2"]);
}

#[test]
fn lazily() {
    check_all(&["--lazy"]);
}

/// With enough other globals that the module's index is kept between parts.
#[test]
fn lazily_one_function_at_a_time() {
    use orcjit::inkwell::{OptimizationLevel, context::Context, module::Linkage};
    for program in programs().iter().filter(|_| !is_emulated()) {
        let output = in_child(&program.to_string_lossy(), || {
            let context = Context::create();
            let ir = peers::parse(&context, &(fs::read_to_string(program).unwrap() + &padding(500)));
            let mut names = Vec::new();
            for function in ir.get_functions().filter(|function| function.count_basic_blocks() > 0) {
                if function.get_linkage() != Linkage::AvailableExternally {
                    function.set_linkage(Linkage::External);
                    names.push(function.get_name().to_string_lossy().into_owned());
                }
            }
            fastrand::Rng::with_seed(0).shuffle(&mut names);
            let module = orcjit::Jit::builder()
                .lazy(true)
                .opt_level(OptimizationLevel::None)
                .build()
                .unwrap()
                .add_module(&ir)
                .unwrap();
            names.iter().for_each(|name| assert_ne!(module.address(name).unwrap(), 0));
            // SAFETY: the corpus's programs are sound.
            assert_eq!(unsafe { module.run_main([program]) }.unwrap(), 0);
        });
        let expected = text(&fs::read(program.with_extension("expected")).unwrap());
        assert!(output.map(stdout).is_none_or(|printed| printed.ends_with(&expected)), "{program:?}");
    }
}

#[test]
fn twice_with_a_cache() {
    let folder = tempfile::tempdir().unwrap();
    let entries = [0, 1].map(|_| {
        check_all(&["--cache", folder.path().to_str().unwrap()]);
        fs::read_dir(folder.path()).unwrap().count()
    });
    assert_eq!(entries, [programs().len(); 2]);
}

#[test]
fn as_bitcode() {
    let folder = tempfile::tempdir().unwrap();
    let bitcode = folder.path().join("program.bc");
    for program in programs().iter().filter(|_| !is_emulated()) {
        let context = orcjit::inkwell::context::Context::create();
        assert!(
            peers::parse(&context, &fs::read_to_string(program).unwrap()).write_bitcode_to_path(&bitcode)
        );
        ["-O0", "-O2"]
            .into_iter()
            .for_each(|level| check(program, orcjit().args(["run", level]).arg(&bitcode)));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn on_the_baseline_cpu() {
    for program in programs().iter().filter(|program| is(program, "neutral_") || is(program, "tinygrad_")) {
        ["-O0", "-O2"]
            .into_iter()
            .for_each(|level| check(program, orcjit().args(["run", level, "--cpu", "x86-64"]).arg(program)));
    }
}

#[test]
fn far_from_the_libraries() {
    let Some(source) = shared("corpus/src").filter(|_| NATIVE && !is_emulated()) else { return };
    let folder = tempfile::tempdir().unwrap();
    let far = folder.path().join("far.so");
    stdout(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(&far)
            .arg(source.join("far.c"))
            .output()
            .unwrap(),
    );
    programs()
        .iter()
        .for_each(|program| check(program, orcjit().env("LD_PRELOAD", &far).arg("run").arg(program)));
}

#[test]
#[ignore = "takes a minute; CI runs it"]
fn all_of_rusts_standard_library() {
    let Some(source) = shared("corpus/large").map(|large| large.join("rust_std_panic.rs")).filter(|_| NATIVE)
    else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let flags = [
        "--edition",
        "2021",
        "-Copt-level=z",
        "-Clto=fat",
        "-Ccodegen-units=1",
        "--emit=llvm-ir,link",
        "--out-dir",
    ];
    stdout(Command::new("rustc").args(flags).arg(folder.path()).arg(&source).output().unwrap());
    for level in ["-O0", "-O2"] {
        let printed = stdout(
            orcjit().args(["run", level]).arg(folder.path().join("rust_std_panic.ll")).output().unwrap(),
        );
        assert_eq!(printed, fs::read_to_string(source.with_extension("expected")).unwrap());
    }
}
