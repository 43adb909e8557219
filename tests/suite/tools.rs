//! Dumps and profilers.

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
#[test]
fn the_perf_map_has_each_function_on_a_line() {
    crate::support::passes_in_child("orcjit", || {
        let jit = orcjit::Jit::builder().perf_map(true).build().unwrap();
        let module =
            jit.add_ir("m", crate::constant("first", 1) + &crate::constant("\"two\\0Alines\"", 2)).unwrap();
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
