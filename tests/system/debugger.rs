//! What gdb sees of JIT'd code.

use std::fs;
use std::process::Command;

use crate::Test;
use crate::needs::{NATIVE, Need};
use crate::support::{clang, text};

pub const TESTS: &[Test] = &[test!(gdb_stops_in_our_code_and_names_its_frames, NATIVE, Need::Program("gdb"))];

const SOURCE: &str = "int getppid(void); int atexit(void (*)(void));
    int calls;
    static int count_call(int depth) {
      calls += depth;
      return getppid();
    }
    static void nothing(void) {}
    int main(void) {
      atexit(nothing);
      return count_call(7) < 0;
    }";

/// What gdb prints when it runs the program, compiled with `flags`, under `orcjit run`.
fn debug(flags: &[&str], options: &[&str], commands: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program.bc");
    fs::write(
        &program,
        clang(
            &[&["-xc", "-c", "-emit-llvm", "-fdebug-compilation-dir=."], flags].concat(),
            &format!("#line 1 \"program.c\"\n{SOURCE}"),
        ),
    )
    .unwrap();
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-ex", "set breakpoint pending on"])
        .args(commands.iter().flat_map(|command| ["-ex", command]));
    gdb.args(["--args", env!("CARGO_BIN_EXE_orcjit"), "run", "-O0"]).args(options).arg(program);
    let output = gdb.output().unwrap();
    text(&output.stdout) + &text(&output.stderr)
}

fn gdb_stops_in_our_code_and_names_its_frames() {
    let commands = ["break count_call", "run", "break getppid", "continue", "backtrace", "print calls"];
    for options in [&["-g"][..], &["-g", "--lazy"], &["-g", "-O2", "--tiered"]] {
        let seen = debug(&["-g"], options, &commands).replace("./", "");
        for expected in [
            "count_call (depth=7) at program.c:4",
            "count_call (depth=7) at program.c:5",
            "main () at program.c:10",
            "$1 = 7",
        ] {
            assert!(seen.contains(expected), "no {expected:?} in:\n{seen}");
        }
    }
    let seen = debug(&[], &["-g"], &commands);
    assert!(seen.contains("in count_call ()") && seen.contains("in main ()"), "{seen}");
    let seen = debug(&["-g"], &[], &commands);
    assert!(seen.contains("exited normally") && !seen.contains("program.c"), "{seen}");
}
