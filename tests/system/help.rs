//! Help in errors that come from the command's own compile process. Under an emulator, the command
//! cannot start itself.

use crate::Test;
use crate::needs::NATIVE;
use crate::support::{orcjit, text, with_input};

pub const TESTS: &[Test] = &[test!(a_compile_process_changes_no_help, NATIVE)];

fn a_compile_process_changes_no_help() {
    let inputs = [
        "MZ and the rest",
        "declare void @absent()  @p = global ptr @absent",
        "declare void @f() unheard_of\n!llvm.ident = !{!0}\n!0 = !{!\"clang version 99.1.0\"}",
    ];
    for input in inputs {
        let [in_host, in_child] = [&[][..], &["--compile-process"]]
            .map(|options| text(&with_input(orcjit().args(["check", "-"]).args(options), input).stderr));
        assert!(in_host.contains("\n  help: "), "{in_host}");
        assert_eq!(in_child, in_host);
    }
}
