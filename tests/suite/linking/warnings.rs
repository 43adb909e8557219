//! What a JIT cannot do is said to those who ask, and is not refused.

use crate::constant;
use crate::support::modules::quick;

fn warnings(ir: &str) -> String {
    let [eager, lazy] = [false, true].map(|lazy| {
        let module = quick().lazy(lazy).build().unwrap().add_ir("m.ll", ir).unwrap();
        String::from_iter(module.warnings().iter().map(|warning| format!("{warning}\n")))
    });
    assert_eq!(eager, lazy);
    eager
}

#[test]
fn an_ordinary_module_has_none() {
    assert_eq!(warnings(&constant("f", 1)), "");
    // No library could see a hidden `malloc`, and placement new cannot be replaced.
    assert_eq!(warnings("define hidden ptr @malloc(i64 %n) { ret ptr null }"), "");
    assert_eq!(warnings("define weak_odr ptr @_ZnwmPv(i64 %n, ptr %p) { ret ptr %p }"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn each_names_its_cause_and_the_way_round() {
    for (ir, cause, help) in [
        ("define void @free(ptr %p) { ret void }", "m.ll defines `free`", "LD_PRELOAD"),
        ("define ptr @_Znam(i64 %n) { ret ptr null }", "m.ll replaces `operator new`", "preload"),
        ("@opterr = global i32 0", "m.ll defines `opterr`", "`extern`"),
        ("@names = constant i8 0, section \"__llvm_prf_names\"", "no profile runtime", "libclang_rt.profile"),
    ] {
        let text = warnings(ir);
        let (first, second) = text.split_once("\n  help: ").unwrap();
        assert!(first.contains(cause) && second.contains(help) && second.lines().count() == 1, "{text}");
    }
}

#[test]
fn checks_of_control_flow_integrity_are_said_to_pass() {
    let ir = r#"declare i1 @llvm.type.test(ptr, metadata)
        define i1 @f(ptr %p) { %test = call i1 @llvm.type.test(ptr %p, metadata !"A")  ret i1 %test }"#;
    assert!(warnings(ir).starts_with("m.ll checks control-flow integrity"));
}

#[test]
#[cfg(all(feature = "cli", target_os = "linux"))]
fn the_command_prints_them_and_goes_on() {
    use crate::support::{orcjit, text, with_input};
    for (command, status) in [("check", 0), ("run", 7)] {
        let ir = "define void @free(ptr %p) { ret void }  define i32 @main() { ret i32 7 }";
        let output = with_input(orcjit().args([command, "-"]), ir);
        assert_eq!(output.status.code(), Some(status));
        assert!(text(&output.stderr).starts_with("warning: <stdin> defines `free`"), "{output:?}");
    }
}
