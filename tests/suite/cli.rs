//! The command line.

use std::fs;
use std::process::Output;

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
    let emit =
        |options: &[&str]| stdout(with_input(orcjit().args(["emit", "-", "--asm", "-O0"]).args(options), ir));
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

/// What is on standard error before the last line, and that line as JSON.
fn stats(output: &Output) -> (String, serde_json::Value) {
    let printed = text(&output.stderr);
    let (before, last) = printed.trim_end().rsplit_once('\n').unwrap_or(("", &printed));
    (before.into(), serde_json::from_str(last).unwrap_or_else(|_| panic!("{output:?}")))
}

#[test]
fn stats_count_what_was_compiled() {
    let ir = "define i32 @main() { ret i32 0 }  define void @unused() { ret void }";
    let mixed = format!("{ir}\ndefine half @same(half %x) {{ ret half %x }}");
    let (_, json) = stats(&with_input(orcjit().args(["run", "--baseline", "-", "--stats"]), mixed));
    assert!(json["baseline_functions"] == 2 && json["fallbacks"] == serde_json::json!({"type": 1}), "{json}");

    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().to_str().unwrap();
    for (arguments, functions, cached) in [
        (&["check"][..], 2, false),
        (&["run", "--lazy"], 1, false),
        (&["run", "--cache", cache], 2, false),
        (&["run", "--cache", cache], 2, true),
    ] {
        let (before, json) = stats(&with_input(orcjit().args(arguments).args(["-", "--stats"]), ir));
        assert_eq!(before, "");
        assert!(json["llvm_functions"] == functions && json["baseline_functions"] == 0, "{json}");
        assert!(json["cached"] == cached && json["size"].as_u64() > Some(0), "{json}");
        for phase in ["read_ms", "prepare_ms", "optimize_ms", "generate_ms", "link_ms"] {
            assert_eq!(json[phase].as_f64().unwrap() > 0.0, !cached || phase == "link_ms", "{json}");
        }
    }
    assert_eq!(text(&with_input(orcjit().args(["run", "-"]), ir).stderr), "");
}

#[test]
fn stats_come_after_all_that_the_program_writes() {
    let write = if cfg!(windows) { "_write" } else { "write" };
    let says = |name: &str| {
        let letter = &name[..1];
        format!(
            "@{name}.text = constant [1 x i8] c\"{letter}\"
             define void @{name}() {{ call i32 @{write}(i32 2, ptr @{name}.text, i64 1)  ret void }}\n"
        )
    };
    for ending in ["ret i32 3", "call void @exit(i32 3)  unreachable"] {
        let ir = format!(
            "declare i32 @{write}(i32, ptr, i64)  declare i32 @atexit(ptr)  declare void @exit(i32)
             @llvm.global_dtors = appending global [1 x {{ i32, ptr, ptr }}]
                 [{{ i32, ptr, ptr }} {{ i32 65535, ptr @destructor, ptr null }}]
             define i32 @main() {{ call i32 @atexit(ptr @handler)  {ending} }}\n"
        ) + &says("handler")
            + &says("destructor");
        let output = with_input(orcjit().args(["run", "--stats", "-"]), ir);
        assert_eq!((output.status.code(), &*stats(&output).0), (Some(3), "hd"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn stats_come_once_and_after_a_buffered_stderr() {
    let ir = r#"@stderr = external global ptr  @text = constant [9 x i8] c"buffered\00"
        declare i32 @fork()  declare i32 @wait(ptr)  declare i32 @fputs(ptr, ptr)
        declare i32 @setvbuf(ptr, ptr, i32, i64)
        define i32 @main() {
          %child = call i32 @fork()
          %is_child = icmp eq i32 %child, 0
          br i1 %is_child, label %end, label %parent
        parent:
          call i32 @wait(ptr null)
          %stream = load ptr, ptr @stderr
          call i32 @setvbuf(ptr %stream, ptr null, i32 0, i64 4096)
          call i32 @fputs(ptr @text, ptr %stream)
          br label %end
        end:
          ret i32 0
        }"#;
    assert_eq!(stats(&with_input(orcjit().args(["run", "--stats", "-"]), ir)).0, "buffered");
}
