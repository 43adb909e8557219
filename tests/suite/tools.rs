//! Dumps, debuggers and profilers.

use std::fs;

use crate::support::{orcjit, stdout, with_input};

#[test]
fn a_dump_stays_in_its_folder_and_has_ir_assembly_and_an_object() {
    let folder = tempfile::tempdir().unwrap();
    let jit = orcjit::Jit::builder().dump_dir(folder.path()).build().unwrap();
    drop(jit.add_ir("../up\0\n..", "define i64 @f() { %sum = add i64 20, 22  ret i64 %sum }").unwrap());
    let mut files: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let [ir, object, assembly] = &files[..] else { panic!("{files:?}") };
    assert!(
        fs::read_to_string(ir).unwrap().contains("ret i64 42")
            && fs::read_to_string(assembly).unwrap().contains("42")
    );
    assert_eq!(crate::call(&orcjit::Jit::new().unwrap().add_file(object).unwrap(), "f"), 42);

    let from_variable = folder.path().join("more");
    stdout(with_input(
        orcjit().env("ORCJIT_DUMP", &from_variable).args(["check", "-"]),
        crate::constant("f", 1),
    ));
    assert_eq!(fs::read_dir(from_variable).unwrap().count(), 3);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::process::Command;

    use super::*;
    use crate::support::{clang, is_emulated, passes_in_child, text};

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

    /// `None` where there is no gdb to run.
    fn debug(flags: &[&str], options: &[&str], commands: &[&str]) -> Option<String> {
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
        let output = (!is_emulated()).then(|| gdb.output().ok()).flatten();
        assert!(output.is_some() || is_emulated() || std::env::var_os("CI").is_none(), "CI must have gdb");
        output.map(|output| text(&output.stdout) + &text(&output.stderr))
    }

    #[test]
    fn gdb_stops_in_our_code_and_names_its_frames() {
        let commands = ["break count_call", "run", "break getppid", "continue", "backtrace", "print calls"];
        for options in [&["-g"][..], &["-g", "--lazy"]] {
            let Some(seen) = debug(&["-g"], options, &commands) else { return };
            let seen = seen.replace("./", "");
            for expected in [
                "count_call (depth=7) at program.c:4",
                "count_call (depth=7) at program.c:5",
                "main () at program.c:10",
                "$1 = 7",
            ] {
                assert!(seen.contains(expected), "no {expected:?} in:\n{seen}");
            }
        }
        let seen = debug(&[], &["-g"], &commands).unwrap();
        assert!(seen.contains("in count_call ()") && seen.contains("in main ()"), "{seen}");
        let seen = debug(&["-g"], &[], &commands).unwrap();
        assert!(!seen.contains("program.c"), "{seen}");
    }

    #[test]
    fn the_perf_map_has_each_function_on_a_line() {
        passes_in_child("orcjit", || {
            let jit = orcjit::Jit::builder().perf_map(true).build().unwrap();
            let module = jit
                .add_ir("m", crate::constant("first", 1) + &crate::constant("\"two\\0Alines\"", 2))
                .unwrap();
            let path = format!("/tmp/perf-{}.map", std::process::id());
            let map = fs::read_to_string(&path).unwrap();
            fs::remove_file(path).unwrap();
            let lines: Vec<Vec<&str>> = map.lines().map(|line| line.split(' ').collect()).collect();
            let found: Vec<_> =
                lines.iter().map(|line| (usize::from_str_radix(line[0], 16).unwrap(), line[2])).collect();
            assert_eq!(
                found,
                [
                    (module.address("first").unwrap(), "first"),
                    (module.address("two\nlines").unwrap(), "two\\nlines")
                ]
            );
        });
    }
}
