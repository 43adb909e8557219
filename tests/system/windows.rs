//! The C and C++ programs of `tests/windows`, once `scripts/windows-programs` has compiled them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use object::read::archive::ArchiveFile;

use crate::Test;
use crate::needs::Need;
use crate::support::{orcjit, stdout, text};

const FOLDER: &str = "ORCJIT_WINDOWS_PROGRAMS";

pub const TESTS: &[Test] = &[
    test!(c_and_cpp_programs_run_as_ir_and_as_objects, Need::Variable(FOLDER)),
    test!(a_program_runs_with_objects_that_cl_compiled, Need::Variable(FOLDER)),
];

/// A kind of file, and the options with which it runs.
const FORMS: [(&str, &str); 4] =
    [("bc", "-O0"), ("bc", "-O2"), ("bc", "--tiered --tier-threshold=0"), ("obj", "-O0")];

fn compiled(file: &str) -> PathBuf {
    Path::new(&env::var_os(FOLDER).unwrap()).join(file)
}

fn check(sources: &[&str], forms: &[(&str, &str)], objects: &[PathBuf]) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/windows").join(sources[0]);
    let expected = text(&fs::read(source.with_extension("expected")).unwrap());
    for (kind, options) in forms {
        let files = sources.iter().map(|source| compiled(&format!("{source}.{kind}")));
        let printed =
            stdout(orcjit().arg("run").args(options.split(' ')).args(files).args(objects).output().unwrap());
        assert_eq!(printed, expected, "{sources:?} as {kind} with {options}");
    }
}

fn c_and_cpp_programs_run_as_ir_and_as_objects() {
    for sources in [&["stdio.c"][..], &["exceptions.cpp"], &["statics.cpp", "statics.more.cpp"]] {
        check(sources, &FORMS, &[]);
    }
    check(&["inline_thread_local.cpp"], &FORMS[..3], &[]);
}

/// Microsoft compiles these with `/GS` and `/guard:cf`, and they use `__CxxFrameHandler4`.
fn a_program_runs_with_objects_that_cl_compiled() {
    let (library, folder) = (fs::read(compiled("msvcprt.lib")).unwrap(), tempfile::tempdir().unwrap());
    let archive = ArchiveFile::parse(&*library).unwrap();
    let objects = ["vector_algorithms.obj", "filesystem.obj", "syserror_import_lib.obj"].map(|name| {
        let member = archive.members().flatten().find(|member| member.name().ends_with(name.as_bytes()));
        let path = folder.path().join(name);
        fs::write(&path, member.expect(name).data(&*library).unwrap()).unwrap();
        path
    });
    check(&["defaults.cpp"], &FORMS, &objects);
}
