//! What the tests share.
#![allow(dead_code, reason = "each test binary uses a part")]

#[cfg(feature = "cli")]
pub mod corpus;
#[cfg(unix)]
pub mod fork;
pub mod loops;
pub mod modules;
pub mod peers;
pub mod seeds;
#[cfg(target_os = "linux")]
pub mod usage;

#[path = "../../src/command/selftest/churn.rs"]
pub mod churn;
#[path = "../../src/command/selftest/distance.rs"]
pub mod distance;
#[path = "../../src/command/selftest/space/mod.rs"]
pub mod space;
#[path = "../../src/command/selftest/unwinding.rs"]
pub mod unwinding;

use std::cell::Cell;
use std::env;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

fn runner() -> Option<std::ffi::OsString> {
    let variable = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", env::consts::ARCH.to_uppercase());
    env::var_os(variable).filter(|_| cfg!(target_os = "linux"))
}

/// Whether the tests run under an emulator or a memory checker, whose own memory and mappings
/// count as the process's.
pub fn is_emulated() -> bool {
    runner().is_some()
}

/// `full`, or a tenth of it where everything is slow.
pub fn scaled(full: usize) -> usize {
    if is_emulated() { full / 10 } else { full }
}

#[cfg(target_os = "linux")]
type Resource = libc::__rlimit_resource_t;
#[cfg(target_os = "macos")]
type Resource = libc::c_int;

/// Lowers one of the process's limits for good, so call it in a child.
#[cfg(unix)]
pub fn restrict(resource: Resource, limit: libc::rlim_t) {
    // SAFETY: the pointer is to a live limit.
    assert_eq!(unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) }, 0);
}

/// Starts a program that was built for the target, under the emulator if there is one.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let Some(runner) = runner() else { return Command::new(program) };
    let mut command = Command::new(runner);
    command.arg(program);
    command
}

#[cfg(feature = "cli")]
pub fn orcjit() -> Command {
    command(env!("CARGO_BIN_EXE_orcjit"))
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace("\r\n", "\n")
}

pub fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The child may have failed without reading.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    child.wait_with_output().unwrap()
}

/// The standard output of a command that must have succeeded.
#[track_caller]
pub fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}\n{}{}", output.status, text(&output.stdout), text(&output.stderr));
    text(&output.stdout)
}

const SCENARIO: &str = "ORCJIT_TEST_SCENARIO";

thread_local! {
    /// The name of the test that this thread runs. Our own harness sets it, and so does a test whose
    /// scenario is written outside it.
    pub static CURRENT_TEST: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// Whether this process was started by [`in_child`].
pub fn is_child() -> bool {
    env::var_os(SCENARIO).is_some()
}

/// Runs the calling test again in a child process, in which only the scenario with this label
/// runs. In a child for another scenario, does nothing and gives `None`.
pub fn in_child(label: &str, scenario: impl FnOnce()) -> Option<Output> {
    in_child_with(label, |_| {}, scenario)
}

/// As [`in_child`], where `prepare` can change the child's command, to set `LD_PRELOAD` for example.
pub fn in_child_with<F: FnOnce()>(
    label: &str,
    prepare: impl FnOnce(&mut Command),
    scenario: F,
) -> Option<Output> {
    match env::var(SCENARIO) {
        Ok(wanted) if wanted == label => {
            eprintln!("scenario started");
            scenario();
            std::process::exit(0)
        }
        Ok(_) => return None,
        Err(_) => {}
    }
    let test = CURRENT_TEST.get().unwrap_or_else(|| {
        // The closure's type is named after the test that it is in.
        let path = std::any::type_name::<F>().split("::{{closure}}").next().unwrap();
        path.split_once("::").unwrap().1
    });
    let mut child = command(env::current_exe().unwrap());
    child.args([test, "--exact", "--nocapture", "--include-ignored"]).env(SCENARIO, label);
    prepare(&mut child);
    let output = child.output().unwrap();
    assert!(text(&output.stderr).contains("scenario started"), "{test} did not reach {label}: {output:?}");
    Some(output)
}

#[track_caller]
pub fn passes_in_child(label: &str, scenario: impl FnOnce()) {
    in_child(label, scenario).map(stdout);
}

/// A control. Its standard error or exit status must mention one of `symptoms`.
#[track_caller]
pub fn fails_in_child(label: &str, symptoms: &[&str], scenario: impl FnOnce()) {
    if let Some(output) = in_child(label, scenario) {
        let report = format!("{}\n{}", output.status, text(&output.stderr));
        assert!(
            !output.status.success() && symptoms.iter().any(|symptom| report.contains(symptom)),
            "{label}: {report}"
        );
    }
}

/// Compiles C or C++ for the target. `flags` name the language and the kind of output.
#[track_caller]
pub fn clang(flags: &[&str], source: &str) -> Vec<u8> {
    let [major, ..] = <[u32; 3]>::from(orcjit::inkwell::support::get_llvm_version());
    let bin =
        Command::new("sh").arg("llvm-config").arg("--bindir").env("LLVM_VERSION", major.to_string()).output();
    let beside_llvm =
        bin.map(|bin| Path::new(text(&bin.stdout).trim()).join("clang")).ok().filter(|clang| clang.is_file());
    let mut command = Command::new(beside_llvm.unwrap_or_else(|| format!("clang-{major}").into()));
    let target = format!("--target={}", orcjit::Jit::builder().build_compiler().unwrap().target().triple());
    let output = with_input(command.arg(target).args(flags).args(["-o", "-", "-"]), source);
    assert!(output.status.success(), "{}", text(&output.stderr));
    output.stdout
}

/// A file or folder under `tests/`.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)
}

/// The files of a folder under `tests/` that have this extension, in order. There must be some.
#[track_caller]
pub fn fixtures(folder: &str, extension: &str) -> Vec<PathBuf> {
    let files = std::fs::read_dir(fixture(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.filter(|path| path.extension() == Some(extension.as_ref())).collect();
    assert!(!files.is_empty(), "tests/{folder} has no .{extension} files");
    files.sort();
    files
}
