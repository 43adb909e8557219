//! C and C++ programs, as clang emits them.

use std::fs;
use std::process::Output;

use crate::support::{clang, orcjit, stdout, text};

const C_IR: &[&str] = &["-xc", "-O1", "-c", "-emit-llvm"];
const CPP_IR: &[&str] = &["-xc++", "-std=c++20", "-O1", "-g", "-c", "-emit-llvm"];

fn run(options: &[&str], inputs: &[Vec<u8>]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let mut command = orcjit();
    command.arg("run").args(options);
    for (index, input) in inputs.iter().enumerate() {
        fs::write(folder.path().join(index.to_string()), input).unwrap();
        command.arg(folder.path().join(index.to_string()));
    }
    command.output().unwrap()
}

#[test]
fn exit_runs_thread_locals_then_handlers_then_destructors() {
    let source = r#"
        #include <cstdio>
        #include <cstdlib>
        struct Say { const char *text; ~Say() { puts(text); } };
        Say global{"global"};
        thread_local Say local{"thread"};
        __attribute__((destructor(200))) void late() { puts("late"); }
        __attribute__((destructor)) void early() { puts("early"); }
        __attribute__((constructor)) void before(int count, char **) { printf("%d\n", count); }
        int main() { atexit([] { puts("handler"); }); local.text = "local"; exit(0); }"#;
    assert_eq!(stdout(run(&[], &[clang(CPP_IR, source)])), "1\nlocal\nhandler\nglobal\nearly\nlate\n");
}

#[test]
fn exceptions_statics_and_templates_span_ir_and_objects() {
    let header = "#include <stdexcept>\n#include <iostream>\n#include <mutex>
        struct Mine : std::runtime_error { using runtime_error::runtime_error; };
        inline int &count() { static int value; return value; }
        template <class T> struct Once { static inline int runs = ++count(); };
        inline thread_local int depth = 1;
        void fail();";
    let library = format!("{header} void fail() {{ depth += Once<int>::runs; throw Mine(\"thrown\"); }}");
    let main = format!(
        "{header} int main() {{
           static std::once_flag flag;
           std::call_once(flag, [] {{ std::cout << \"once \"; }});
           try {{ fail(); }} catch (const Mine &e) {{ std::cout << e.what() << Once<int>::runs << count() << depth; }}
         }}"
    );
    let object = clang(&["-xc++", "-std=c++20", "-O1", "-fPIC", "-femulated-tls", "-c"], &library);
    let not_pic = clang(&[CPP_IR, &["-fno-pic", "-fvisibility=hidden"]].concat(), &main);
    for level in ["-O0", "-O2"] {
        for inputs in [[not_pic.clone(), object.clone()], [clang(CPP_IR, &library), not_pic.clone()]] {
            assert_eq!(stdout(run(&[level], &inputs)), "once thrown112");
        }
    }
}

#[test]
fn coroutines_run_from_unoptimised_ir() {
    let source = r#"
        #include <coroutine>
        #include <cstdio>
        struct Task { struct promise_type {
          Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
          std::suspend_never initial_suspend() { return {}; }
          std::suspend_never final_suspend() noexcept { return {}; }
          void return_void() {}
          void unhandled_exception() {}
        }; std::coroutine_handle<> handle; };
        Task task() { putchar('a'); co_await std::suspend_always{}; putchar('c'); }
        int main() { auto t = task(); putchar('b'); t.handle.resume(); }"#;
    let ir = clang(&[CPP_IR, &["-Xclang", "-disable-llvm-passes"]].concat(), source);
    assert_eq!(["-O0", "-O2"].map(|level| stdout(run(&[level], std::slice::from_ref(&ir)))), ["abc", "abc"]);
}

#[test]
fn sections_commons_aliases_and_quick_exit_work() {
    let first = r#"
        #include <stdio.h>
        #include <stdlib.h>
        __attribute__((used, section("plugins"))) static int one = 1;
        extern int __start_plugins[], __stop_plugins[];
        __attribute__((common)) char grown[1];
        _Thread_local int real = 5;
        extern _Thread_local int other __attribute__((alias("real")));
        void fill(void);
        static void quick(void) { printf("%d", other); fflush(stdout); }
        int main(void) {
          int sum = 0;
          for (int *p = __start_plugins; p < __stop_plugins; p++) sum += *p;
          fill();
          printf("%d %d ", sum, grown[0]);
          at_quick_exit(quick);
          quick_exit(0);
        }"#;
    let second = r#"
        __attribute__((used, section("plugins"))) static int two = 20;
        __attribute__((common)) char grown[100000];
        void fill(void) { __builtin_memset(grown, 7, sizeof grown); }"#;
    assert_eq!(stdout(run(&[], &[clang(C_IR, first), clang(C_IR, second)])), "21 7 5");
}

#[test]
fn a_librarys_functions_and_thread_locals_are_shared_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let (object, library) = (folder.path().join("counter.o"), folder.path().join("libcounter.so"));
    fs::write(
        &object,
        clang(&["-xc", "-fPIC", "-c"], "_Thread_local int counter = 3; int bump(void) { return ++counter; }"),
    )
    .unwrap();
    let linker = if cfg!(target_arch = "aarch64") { "aarch64-linux-gnu-gcc" } else { "cc" };
    stdout(
        std::process::Command::new(linker)
            .arg("-shared")
            .arg(&object)
            .arg("-o")
            .arg(&library)
            .output()
            .unwrap(),
    );
    let source = r#"
        #include <pthread.h>
        #include <stdio.h>
        extern _Thread_local int counter;
        int bump(void);
        static void *use(void *unused) { counter *= 2; printf("%d ", bump()); return 0; }
        int main(void) { pthread_t t; use(0); pthread_create(&t, 0, use, 0); pthread_join(t, 0); use(0); pthread_exit(0); }"#;
    assert_eq!(stdout(run(&["--load", library.to_str().unwrap()], &[clang(C_IR, source)])), "7 7 15 ");
}

#[test]
fn an_object_that_cannot_work_is_refused_with_the_flag_to_use() {
    let cases = [
        ("_Thread_local int x; int main(void) { return x; }", "-fPIE", "-fPIC"),
        #[cfg(target_arch = "x86_64")]
        ("int puts(const char *); int main(void) { return puts(\"x\"); }", "-fno-pic", "-fPIC"),
    ];
    for (source, flag, advice) in cases {
        let output = run(&[], &[clang(&["-xc", "-O1", "-c", flag], source)]);
        assert!(output.status.code() == Some(1) && text(&output.stderr).contains(advice), "{output:?}");
    }
}
