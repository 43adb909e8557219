//! Tools that scan the globals of loaded libraries for pointers see those of JIT'd code.

use std::ffi::{c_int, c_void};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use orcjit::Jit;

use crate::Test;
use crate::needs::{NATIVE, Need};
use crate::support::{clang, orcjit, passes_in_child, stdout, text, with_input};
use crate::unwinders::forbid_slab_libraries;

pub const TESTS: &[Test] = &[
    test!(boehms_collector_keeps_what_a_global_points_to, NATIVE, Need::Library("libgc.so.1")),
    test!(leak_sanitizer_reports_nothing_that_a_global_points_to, NATIVE, LEAK_SANITIZER),
    test!(only_the_data_in_use_is_scanned),
];

/// The library cannot be loaded after the program has started.
const LEAK_SANITIZER: Need = Need::Probe("lsan", "the library liblsan.so.0", || {
    Command::new("true")
        .env("LD_PRELOAD", "liblsan.so.0")
        .output()
        .is_ok_and(|output| output.stderr.is_empty())
});

/// Runs a C program as it is, and as the control, in which no slab is a library.
fn run_with_control(source: &str, prepare: impl Fn(&mut Command) -> &mut Command) -> [Output; 2] {
    let ir = clang(&["-xc", "-c", "-emit-llvm"], source);
    let mut control = orcjit();
    // SAFETY: the closure only makes a system call.
    unsafe {
        control.pre_exec(|| {
            forbid_slab_libraries();
            Ok(())
        })
    };
    [orcjit(), control].map(|mut command| with_input(prepare(command.args(["run", "-"])), &ir))
}

fn boehms_collector_keeps_what_a_global_points_to() {
    let source = r#"
        #include <stdio.h>
        #include <string.h>
        void GC_init(void), GC_gcollect(void), *GC_malloc(size_t);
        char *volatile kept[100];
        int main(void) {
          GC_init();
          for (int i = 0; i < 100; i++) kept[i] = strcpy(GC_malloc(32), "kept");
          GC_gcollect();
          for (int i = 0; i < 10000; i++) strcpy(GC_malloc(32), "other");
          int intact = 0;
          for (int i = 0; i < 100; i++) intact += !strcmp(kept[i], "kept");
          printf("%d", intact);
        }"#;
    let [ours, control] =
        run_with_control(source, |command| command.args(["--load", "libgc.so.1"])).map(stdout);
    assert_eq!(ours, "100");
    assert_ne!(control, "100");
}

fn leak_sanitizer_reports_nothing_that_a_global_points_to() {
    let source = r#"
        #include <stdlib.h>
        #include <unistd.h>
        int __lsan_do_recoverable_leak_check(void);
        void *volatile kept[100];
        int main(void) {
          for (int i = 0; i < 100; i++) kept[i] = malloc(12345);
          _exit(__lsan_do_recoverable_leak_check());
        }"#;
    let [ours, control] = run_with_control(source, |command| command.env("LD_PRELOAD", "liblsan.so.0"));
    assert_eq!(stdout(ours), "");
    assert!(text(&control.stderr).contains("Direct leak of 12"), "{control:?}");
}

/// The bytes in all writable segments that the loader lists.
fn scanned() -> usize {
    unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _: usize, total: *mut c_void) -> c_int {
        // SAFETY: the loader passes a library with that many headers, and `scanned` passes a `usize`.
        unsafe {
            let headers = std::slice::from_raw_parts((*library).dlpi_phdr, (*library).dlpi_phnum.into());
            let writable = headers
                .iter()
                .filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W != 0);
            *total.cast::<usize>() += writable.map(|header| header.p_memsz as usize).sum::<usize>();
        }
        0
    }
    let mut total = 0usize;
    // SAFETY: `visit` takes `total`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut total).cast()) };
    total
}

fn only_the_data_in_use_is_scanned() {
    passes_in_child("orcjit", || {
        let (jit, before) = (Jit::new().unwrap(), scanned());
        let add =
            |size: usize| jit.add_ir("m", format!("@data = global [{size} x i8] zeroinitializer")).unwrap();
        let (low, high) = (add(1 << 20), add(2 << 20));
        assert_eq!(scanned() - before, 3 << 20);
        drop(high);
        assert_eq!(scanned() - before, 1 << 20);
        drop(low);
        assert_eq!(scanned(), before);
    });
}
