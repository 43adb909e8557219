//! A program and its libraries under `orcjit run`, beside the same files linked ahead of time.

use std::fs;
use std::process::{Command, Output};

use orcjit::Jit;
use tempfile::TempDir;

use crate::Test;
use crate::needs::Need;
use crate::support::{self, clang, orcjit, stdout, text};

const GCC: &str = if cfg!(target_arch = "x86_64") { "g++" } else { "aarch64-linux-gnu-g++" };
const LINKER: Need = Need::Program(GCC);

pub const TESTS: &[Test] = &[
    test!(libraries_use_each_other_in_any_order, LINKER),
    test!(libraries_and_plugins_use_the_programs_definitions, LINKER),
    test!(a_name_that_the_program_lacks_is_an_error, LINKER),
    test!(inline_definitions_exist_once, LINKER),
    test!(linker_scripts_and_versioned_files_stand_for_libraries, LINKER),
    test!(an_import_gets_the_version_that_it_names, LINKER),
    test!(the_c_library_sees_the_programs_variables_and_name, LINKER),
    test!(load_library_keeps_a_library_private, LINKER),
    test!(an_allocator_library_and_nested_functions_get_warnings, LINKER),
    test!(real_archives_link_thin_or_not, Need::Program("ar")),
    #[cfg(target_arch = "x86_64")]
    test!(libmvec_comes_with_libm, Need::Library("libmvec.so.1")),
];

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(file), content).unwrap();
    }

    fn tool(&self, program: &str, arguments: &str) {
        stdout(
            Command::new(program).current_dir(&self.0).args(arguments.split_whitespace()).output().unwrap(),
        );
    }

    fn library(&self, file: &str, language: &str, source: &str, flags: &str) {
        self.write("library.o", clang(&[language, "-O1", "-fPIC", "-c"], source));
        self.tool(GCC, &format!("-shared library.o -o {file} {flags}"));
    }

    fn program(&self, language: &str, source: &str) {
        self.write("main.bc", clang(&[language, "-O1", "-c", "-emit-llvm"], source));
        self.write("main.o", clang(&[language, "-O1", "-fPIC", "-c"], source));
    }

    fn orcjit(&self, arguments: &str) -> Output {
        orcjit().current_dir(&self.0).args(arguments.split_whitespace()).output().unwrap()
    }

    /// The program must print `expected` when it is linked ahead of time, and under each strategy.
    #[track_caller]
    fn prints(&self, flags: &str, expected: &str) {
        self.tool(GCC, &format!("main.o -rdynamic -L. -Wl,-rpath,.,--no-as-needed {flags} -o program"));
        let program = support::command(self.0.path().join("program")).current_dir(&self.0).output().unwrap();
        assert_eq!(stdout(program), expected, "ahead of time");
        for strategy in
            ["", "--lazy", "--tiered"].into_iter().take(if support::is_emulated() { 1 } else { 3 })
        {
            let output = self.orcjit(&format!("run {strategy} main.bc -L. {flags}"));
            assert_eq!(text(&output.stderr), "", "{strategy}");
            assert_eq!(stdout(output), expected, "{strategy}");
        }
    }
}

fn libraries_use_each_other_in_any_order() {
    let folder = Folder::new();
    folder.library("libbase.so", "-xc", "int start = 40; int base(void) { return 1; }", "");
    folder.library(
        "libtop.so",
        "-xc",
        "extern int start; int base(void); int top(void) { return start + base() + 1; }",
        "",
    );
    folder.library("libeven.so", "-xc", "int odd(int); int even(int n) { return n ? odd(n - 1) : 1; }", "");
    folder.library("libodd.so", "-xc", "int even(int); int odd(int n) { return n ? even(n - 1) : 0; }", "");
    folder.program(
        "-xc",
        "#include <stdio.h>\nint top(void), odd(int); int main() { printf(\"%d %d\", top(), odd(7)); }",
    );
    folder.prints("-lbase -ltop -leven -lodd", "42 1");
    folder.prints("-lodd -ltop -leven -lbase", "42 1");
}

fn libraries_and_plugins_use_the_programs_definitions() {
    let folder = Folder::new();
    let library = "extern int scale; int hook(int); int (*table[])(int) = {hook};
        __attribute__((weak)) int level = 1;
        int report(void) { return 1; }
        int drive(int i) { return hook(1) + table[i](10) + scale * 100 + report() * 1000 + level * 10000; }";
    // Unlike clang, GCC calls `report` through the PLT within its own file.
    folder.write("drive.c", library);
    folder.tool(GCC, "-xc -O1 -fPIC -shared drive.c -Wl,-z,now -o libdrive.so");
    folder.library(
        "plugin.so",
        "-xc",
        "int hook(int), extra(void); int plugin(void) { return hook(extra()); }",
        "",
    );
    let program = r#"#include <dlfcn.h>
        #include <stdio.h>
        int scale = 3, drive(int);
        __attribute__((weak)) int level = 5;
        int hook(int x) { return 2 * x; }
        int report(void) { return 4; }
        int extra(void) { return 21; }
        int main() {
          int (*plugin)(void) = dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin");
          printf("%d %d", drive(0), plugin());
        }"#;
    folder.program("-xc", program);
    folder.prints("-ldrive -ldl", "54322 42");
}

fn a_name_that_the_program_lacks_is_an_error() {
    let folder = Folder::new();
    folder.library("libneeds.so", "-xc", "int absent(void); int f(void) { return absent(); }", "");
    folder.library(
        "libearly.so",
        "-xc",
        "void hook(void); __attribute__((constructor)) void f(void) { hook(); }",
        "",
    );
    folder.program("-xc", "void hook(void) {} int main() {}");
    for (flag, cause) in [
        ("-lneeds", "undefined symbol: absent"),
        ("-learly", "a library's constructor has called the program"),
        ("-lnone", "cannot load -lnone: no library folder has libnone.so or libnone.a"),
    ] {
        let output = folder.orcjit(&format!("run main.bc -L. {flag}"));
        let message = text(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.starts_with("error: ") && message.contains(cause),
            "{message}"
        );
    }
}

fn inline_definitions_exist_once() {
    let folder = Folder::new();
    let header = "#include <cstdio>
        inline int &registry() { static int n; return n; }
        inline int plain = 10;
        inline thread_local int local = 20;
        template <class T> struct Holder { static T value; };
        template <class T> T Holder<T>::value = 30;
        inline void bump() { ++registry(), ++plain, ++local, ++Holder<int>::value; }
        void (*library())();";
    let library =
        format!("{header} static int early = (bump(), 0); void (*library())() {{ bump(); return bump; }}");
    folder.library("libshared.so", "-xc++", &library, "");
    let main = r#"int main() { bump(); int same = library() == bump;
        printf("%d %d %d %d %d", registry(), plain, local, Holder<int>::value, same); }"#;
    folder.program("-xc++", &format!("{header} {main}"));
    folder.prints("-lshared", "3 13 23 33 1");
}

fn linker_scripts_and_versioned_files_stand_for_libraries() {
    let folder = Folder::new();
    folder.library("libreal.so.1", "-xc", "int f(void) { return 1; }", "");
    folder.library("libreal.so.10", "-xc", "int f(void) { return 10; }", "");
    folder.write("g.o", clang(&["-xc", "-fPIC", "-c"], "int g(void) { return 2; }"));
    folder.tool("ar", "rcs libstatic.a g.o");
    folder.write("libscript.so", "/* a script */ GROUP ( libreal.so.1 -lstatic )");
    folder.write("libloop.so", "INPUT(-lloop)");
    folder.program(
        "-xc",
        "#include <stdio.h>\nint f(void), g(void); int main() { printf(\"%d\", f() + g()); }",
    );
    folder.prints("-lscript -lm -lpthread -lc -lstdc++", "3");
    assert_eq!(stdout(folder.orcjit("run main.bc --load libscript.so -L.")), "3");
    assert_eq!(stdout(folder.orcjit("run main.bc -L. -lreal -lstatic")), "12");
    assert!(text(&folder.orcjit("check main.bc -L. -lloop").stderr).contains("in a circle"));
}

fn an_import_gets_the_version_that_it_names() {
    let folder = Folder::new();
    folder.write("versions", "V1 { global: f; }; V2 { global: f; } V1;");
    let library = r#"int one(void) { return 1; } int two(void) { return 2; }
        __asm__(".symver one, f@V1\n.symver two, f@@V2");"#;
    folder.library("libversions.so", "-xc", library, "-Wl,--version-script=versions");
    let program = r#"#include <stdio.h>
        int f(void), old(void); __asm__(".symver old, f@V1");
        int main() { printf("%d %d", old(), f()); }"#;
    folder.program("-xc", program);
    folder.prints("-lversions", "1 2");
}

fn the_c_library_sees_the_programs_variables_and_name() {
    let folder = Folder::new();
    let program = r#"#define _GNU_SOURCE
        #include <errno.h>
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        int opterr = 0;
        int main(int count, char **arguments) {
          char *bad[] = {"p", "-z", 0};
          printf("%c %d %d", getopt(2, bad, "a"), strcmp(program_invocation_name, arguments[0]),
                 strcmp(program_invocation_short_name, basename(arguments[0])));
        }"#;
    folder.program("-xc", program);
    folder.prints("", "? 0 0");
}

fn load_library_keeps_a_library_private() {
    let folder = Folder::new();
    folder.library("libprivate.so", "-xc", "int only_in_one_jit(void) { return 1; }", "");
    let [loading, other] = [(); 2].map(|()| Jit::builder().library_dir(folder.0.path()).build().unwrap());
    // SAFETY: the library has no constructors.
    unsafe { loading.link_library("private") }.unwrap();
    assert!(loading.address("only_in_one_jit").is_ok() && other.address("only_in_one_jit").is_err());
}

fn an_allocator_library_and_nested_functions_get_warnings() {
    let folder = Folder::new();
    folder.library("liballoc.so", "-xc", "void *malloc(unsigned long n) { return 0; }", "");
    folder.write("nested.c", "int apply(int (*f)(void)) { return f(); } int f(int n) { int g(void) { return n; } return apply(g); }");
    folder.tool(GCC, "-xc -fPIC -c nested.c");
    let output = folder.orcjit("check nested.o -L. -lalloc");
    let warnings = text(&output.stderr);
    assert!(output.status.success() && warnings.matches("warning: ").count() == 2, "{warnings}");
    assert!(
        warnings.contains("nested.o asks for an executable stack")
            && warnings.contains("liballoc.so defines `malloc`")
    );
}

fn real_archives_link_thin_or_not() {
    let folder = Folder::new();
    folder.write(
        "a_member_with_a_long_name.o",
        clang(&["-xc", "-fPIC", "-c"], "int g(void); int f(void) { return g() + 2; }"),
    );
    folder.write("g.bc", clang(&["-xc", "-c", "-emit-llvm"], "int g(void) { return 40; }"));
    folder.write(
        "unused.o",
        clang(&["-xc", "-fPIC", "-c"], "int missing(void); int unused(void) { return missing(); }"),
    );
    folder.program("-xc", "int f(void); int main() { return f(); }");
    for kind in ["rcs", "rcS", "rcsT"] {
        folder.tool("ar", &format!("{kind} {kind}.a unused.o g.bc a_member_with_a_long_name.o"));
        let output = orcjit()
            .arg("run")
            .args(["main.bc", &format!("{kind}.a")].map(|file| folder.0.path().join(file)))
            .output();
        assert_eq!(output.as_ref().unwrap().status.code(), Some(42), "{output:?}");
    }
}

#[cfg(target_arch = "x86_64")]
fn libmvec_comes_with_libm() {
    let ir = "declare <2 x double> @_ZGVbN2v_cos(<2 x double>)
        define i32 @main() {
          %both = call <2 x double> @_ZGVbN2v_cos(<2 x double> zeroinitializer)
          %one = extractelement <2 x double> %both, i32 1  %status = fptosi double %one to i32  ret i32 %status }";
    assert_eq!(support::with_input(orcjit().args(["run", "-"]), ir).status.code(), Some(1));
    assert_eq!(stdout(support::with_input(orcjit().args(["check", "-"]), ir)), "");
}
