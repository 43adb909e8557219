//! Help in an error names the caller's own means. The tests of C and Python are beside their code.

use std::fs;

use orcjit::Jit;

use crate::support::{orcjit, text, with_input};

const DLL: &str = "MZ and the rest";
const USES_ABSENT: &str = "declare void @absent()  @p = global ptr @absent";

fn help(message: &str) -> &str {
    message.trim_end().split_once("\n  help: ").unwrap_or_else(|| panic!("no help in: {message}")).1
}

#[test]
fn rust_is_told_of_methods() {
    let jit = Jit::new().unwrap();
    assert_eq!(
        help(&jit.add_ir("m", USES_ABSENT).unwrap_err().to_string()),
        "define what is missing with `Jit::define`, or load the library that has it with `Jit::load_library`"
    );
    assert_eq!(
        help(&jit.add_ir("m", DLL).unwrap_err().to_string()),
        "load a library with `Jit::load_library`"
    );
    if cfg!(unix) {
        let error = jit.add_object("m", fs::read(env!("CARGO_BIN_EXE_orcjit")).unwrap()).unwrap_err();
        assert_eq!(help(&error.to_string()), "load a library with `Jit::load_library`");
    }
}

#[test]
fn the_command_line_is_told_of_options_even_by_a_compile_process() {
    for arguments in [&["check", "-"][..], &["check", "-", "--compile-process"]] {
        let message = |input| text(&with_input(orcjit().args(arguments), input).stderr);
        assert_eq!(help(&message(DLL)), "load a library with `--load`");
        assert_eq!(
            help(&message(USES_ABSENT)),
            "define what is missing with another input file, or load the library that has it with `--load`"
        );
    }
}
