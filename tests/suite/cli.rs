//! The command line.

use std::fs;

use crate::support::{orcjit, stdout, text, with_input};

const ECHO: &str = "
    declare i32 @puts(ptr)
    define i32 @main(i32 %count, ptr %arguments) {
      %place = getelementptr ptr, ptr %arguments, i64 2
      %second = load ptr, ptr %place
      call i32 @puts(ptr %second)
      ret i32 %count
    }";

#[test]
fn run_passes_arguments_and_returns_mains_status() {
    let output = with_input(orcjit().args(["run", "-O1", "-", "--", "a", "--cpu"]), ECHO);
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(3), "--cpu\n".into()));
}

#[test]
fn check_runs_nothing() {
    assert_eq!(stdout(with_input(orcjit().args(["check", "-"]), ECHO)), "");
}

#[test]
fn an_emitted_object_runs_beside_ir() {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("g.o");
    stdout(with_input(orcjit().args(["emit", "-", "-o"]).arg(&object), "define i32 @g() { ret i32 9 }"));
    let main = folder.path().join("main.ll");
    fs::write(&main, "declare i32 @g()  define i32 @main() { %r = call i32 @g()  ret i32 %r }").unwrap();
    assert_eq!(orcjit().arg("run").args([&main, &object]).status().unwrap().code(), Some(9));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn emit_follows_the_cpu_and_the_target() {
    let ir =
        "define void @f(float %x, ptr %p) { %h = fptrunc float %x to half  store half %h, ptr %p  ret void }";
    let emit = |options: &[&str]| stdout(with_input(orcjit().args(["emit", "-", "--asm"]).args(options), ir));
    assert!(emit(&["--cpu", "x86-64"]).contains("__truncsfhf2"));
    assert!(emit(&["--cpu", "x86-64", "--features", "+f16c"]).contains("vcvtps2ph"));
    assert!(emit(&["--cpu", "haswell", "--features", "-f16c"]).contains("__truncsfhf2"));
    if !cfg!(target_os = "macos") {
        let mac = emit(&["--target", "x86_64-apple-darwin"]);
        assert!(mac.contains("_f:") && mac.contains("___truncsfhf2"), "{mac}");
    }
}

#[test]
fn host_describes_the_jit() {
    let host = orcjit::Jit::new().unwrap().host();
    let json: serde_json::Value =
        serde_json::from_str(&stdout(orcjit().args(["host", "--json"]).output().unwrap())).unwrap();
    assert_eq!(
        (json["cpu"].as_str(), json["page_size"].as_u64()),
        (Some(&*host.cpu), Some(host.page_size as u64))
    );
    let table = stdout(orcjit().arg("host").output().unwrap());
    assert!(
        [&host.triple, &host.features, &host.llvm_version, &host.builtins]
            .iter()
            .all(|value| table.contains(*value)),
        "{table}"
    );
}

#[test]
fn our_failures_exit_1_and_wrong_command_lines_2() {
    let cases: [(&[&str], &str, i32, &str); 7] = [
        (&["run", "-"], "define void @f() { ret void }", 1, "`main`"),
        (&["run", "-"], "define double @main() { ret double 0.0 }", 1, "double ()"),
        (&["check", "missing.ll"], "", 1, "missing.ll"),
        (&["check", "-", "--load", "no-such-library"], ECHO, 1, "no-such-library"),
        (&["emit", "-", "--asm", "--target", "riscv64-linux"], ECHO, 1, "riscv64-linux"),
        (&["emit", "-"], ECHO, 2, "--asm"),
        (&["run", "-O4", "-"], ECHO, 2, "4"),
    ];
    for (arguments, input, status, cause) in cases {
        let output = with_input(orcjit().args(arguments), input);
        let message = text(&output.stderr);
        assert!(
            output.status.code() == Some(status) && message.starts_with("error: ") && message.contains(cause),
            "{arguments:?}: {output:?}"
        );
    }
}

#[test]
fn selftest_passes() {
    let table = stdout(orcjit().arg("selftest").output().unwrap());
    assert!(
        ["distance", "half", "unwinding", "threads"].iter().all(|name| table
            .lines()
            .any(|row| row.starts_with(&format!("| {name} ")) && row.contains("| ok: "))),
        "{table}"
    );
}

#[test]
fn selftest_takes_a_scenarios_former_name() {
    let run = |name| stdout(orcjit().args(["selftest", "--only", name]).output().unwrap());
    assert_eq!(run("F2"), run("half"));
}
