//! Native thread-locals in clang's ELF objects. `tests/system/gcc.rs` has GCC's.

#[path = "../../objects/mod.rs"]
mod objects;

use orcjit::{Input, Jit};

use self::objects::{C, call_on_thread, check_c, check_cpp};
use super::modes::in_every_mode;
use crate::call;
use crate::support::modules::refused;
use crate::support::{clang, passes_in_child, usage};

const FLAGS: &[&[&str]] = &[
    &["-O0", "-g"],
    &["-O2", "-g", "-fdata-sections", "-ffunction-sections"],
    &["-O2", "-fno-plt"],
    &["-O2", "-ftls-model=initial-exec"],
    #[cfg(target_arch = "x86_64")]
    &["-O2", "-mtls-dialect=gnu2"],
    #[cfg(target_arch = "aarch64")]
    &["-O2", "-mllvm", "-aarch64-elf-ldtls-generation"],
];

fn object(source: &str) -> Vec<u8> {
    clang(&["-xc", "-O1", "-fPIC", "-c"], source)
}

#[test]
fn each_thread_has_its_own_variables_in_every_model() {
    FLAGS.iter().for_each(|flags| check_c(&clang, flags));
}

#[test]
fn objects_of_cpp_are_made_and_destroyed_once_for_each_thread() {
    FLAGS.iter().for_each(|flags| check_cpp(&clang, flags));
}

#[test]
fn ir_shares_them_however_it_is_compiled() {
    let ir = String::from_utf8(clang(&["-xc", "-O1", "-fPIC", "-S", "-emit-llvm", "-DOTHER"], C)).unwrap();
    in_every_mode(&[&ir], &[&object(C)], |module, mode| {
        assert_eq!([call(module, "check"), call_on_thread(module, "check")], [0, 0], "{mode}");
    });
}

#[test]
fn other_modules_and_libraries_share_them() {
    let jit = Jit::new().unwrap();
    let _ir = jit.add_ir("ir", "@from_ir = thread_local global i64 1").unwrap();
    let native = object(
        "extern __thread long from_ir;  extern __thread int errno;  extern __attribute__((weak)) __thread long absent;
         __thread long from_object = 20;
         long bump(void) { return ++from_ir + ++from_object; }
         long error(void) { return (long)&errno; }
         long nowhere(void) { return (long)&absent; }",
    );
    let native = jit.add_object("native", native).unwrap();
    let reader = "@from_ir = external thread_local global i64  @from_object = external thread_local global i64
        define i64 @sum() { %a = load i64, ptr @from_ir  %b = load i64, ptr @from_object  %n = add i64 %a, %b  ret i64 %n }";
    let reader = jit.add_ir("reader", reader).unwrap();
    assert_eq!([call(&native, "bump"), call(&reader, "sum"), call_on_thread(&reader, "sum")], [23, 23, 21]);
    // SAFETY: the function has no preconditions.
    assert_eq!(call(&native, "error"), unsafe { libc::__errno_location() } as i64);
    assert_eq!(call(&native, "nowhere"), 0);
    let names = Vec::from_iter(native.symbols().unwrap().iter().map(|symbol| symbol.name().to_owned()));
    assert_eq!(names, ["bump", "error", "nowhere"]);
}

#[test]
fn copies_are_freed_when_their_thread_ends_or_their_module_unloads() {
    passes_in_child("freed", || {
        const SIZE: usize = 40 << 20;
        let filler = object(&format!(
            "__thread char big[{SIZE}];  long fill(void) {{ __builtin_memset(big, 1, sizeof big); return 0; }}"
        ));
        let module = Jit::new().unwrap().add_object("filler", filler).unwrap();
        let before = usage::resident();
        let copies = || (usage::resident().saturating_sub(before) + SIZE / 2) / SIZE;
        call(&module, "fill");
        (0..3).for_each(|_| _ = call_on_thread(&module, "fill"));
        assert_eq!(copies(), 1);
        drop(module);
        assert_eq!(copies(), 0);
    });
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let jit = Jit::new().unwrap();
    let executable = clang(&["-xc", "-O1", "-fPIE", "-c"], "__thread int x;  int f(void) { return x; }");
    refused(&jit, executable, &["`x` by the local-exec model", "-fPIC"]);
    refused(&jit, object("extern __thread int gone;  int f(void) { return gone; }"), &["gone"]);
    refused(&jit, object("__thread char huge[1L << 31];"), &["2 GiB"]);
    let strong = object("__thread int x = 1;");
    let error = crate::message(jit.add_all([Input::object("a", &strong), Input::object("b", &strong)]));
    assert!(error.contains("x` is defined twice"), "{error}");
}
