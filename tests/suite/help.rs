//! Help in an error names the likely cause, and the caller's own means. The tests of C and Python are beside their code.

use std::fs;

use orcjit::{Error, Input, Jit};

use crate::support::modules::quick;
use crate::support::{orcjit, text, with_input};
use crate::{constant, forward, message};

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
fn the_command_line_is_told_of_options() {
    let message = |input| text(&with_input(orcjit().args(["check", "-"]), input).stderr);
    assert_eq!(help(&message(DLL)), "load a library with `--load`");
    assert_eq!(
        help(&message(USES_ABSENT)),
        "define what is missing with another input file, or load the library that has it with `--load`"
    );
}

/// The first line of help for a module that calls `callee`.
fn help_for_calling(jit: &Jit, callee: &str) -> String {
    help(&message(jit.add_ir("user", forward("user", callee)))).lines().next().unwrap().into()
}

fn internal(name: &str) -> String {
    format!(
        "define internal i64 @{name}() {{ ret i64 1 }}  @count = private global i64 0
         define i64 @entry() {{ %r = call i64 @{name}()  ret i64 %r }}"
    )
}

extern "C" fn seven() -> i64 {
    7
}

#[test]
fn a_missing_symbol_gets_a_near_name_from_all_that_it_could_be_bound_to() {
    for lazy in [false, true] {
        let jit = quick().lazy(lazy).build().unwrap();
        jit.define("host_allocate", seven as extern "C" fn() -> i64).unwrap();
        jit.add_inlinable(Input::bytes("runtime", &constant("runtime_hash", 1))).unwrap();
        let module = jit.add_ir("m", constant("fibonacci", 1)).unwrap();
        for (typo, name) in [
            ("host_alocate", "host_allocate"),
            ("runtime_hsah", "runtime_hash"),
            ("fibbonaci", "fibonacci"),
            ("usre", "user"),
        ] {
            assert_eq!(help_for_calling(&jit, typo), format!("did you mean `{name}`?"));
        }
        let two = message(jit.add_ir("two", forward("a", "fibonaci") + &forward("b", "unrelated")));
        assert!(help(&two).starts_with("did you mean `fibonacci` for `fibonaci`?\n  help: define"), "{two}");
        drop(module);
        assert!(help_for_calling(&jit, "fibbonaci").starts_with("define what is missing"));
        // Any one letter is one edit from any other.
        assert!(help(&message(jit.add_ir("m", forward("f", "g")))).starts_with("define what is missing"));
    }
}

#[test]
fn a_typo_is_found_among_more_names_than_are_compared() {
    let jit = quick().build().unwrap();
    let name = |kind: &str, n: u64| format!("{kind}_{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let _modules: Vec<_> = (0..40).map(|n| jit.add_ir("m", constant(&name("jit", n), 1)).unwrap()).collect();
    (0..1000).for_each(|n| jit.define(&name("host", n), seven as extern "C" fn() -> i64).unwrap());
    for wanted in [name("jit", 20), name("host", 500)] {
        assert_eq!(help_for_calling(&jit, &wanted.replace('_', "")), format!("did you mean `{wanted}`?"));
    }
}

#[test]
fn a_symbol_that_is_out_of_reach_says_why() {
    let jit = Jit::new().unwrap();
    let _module = jit.add_ir("m", internal("helper") + "define hidden i64 @shy() { ret i64 1 }").unwrap();
    assert_eq!(help_for_calling(&jit, "helper"), "it is internal to m: give it external linkage");
    assert_eq!(help_for_calling(&jit, "shy"), "it is hidden in m: give it default visibility");
    assert!(help_for_calling(&jit, "shyy").starts_with("define what is missing"));
    let (first, second) = (internal("static"), forward("g", "static"));
    let together = message(jit.add_all([Input::bytes("a.ll", &first), Input::bytes("b.ll", &second)]));
    assert!(help(&together).starts_with("it is internal to a.ll"), "{together}");

    let isolated = quick().isolate_modules(true).build().unwrap();
    let _module = isolated.add_ir("m", constant("answer", 1)).unwrap();
    assert_eq!(help_for_calling(&isolated, "answer"), "it is in m, but this JIT's modules are isolated");
    assert!(help_for_calling(&isolated, "answr").starts_with("define what is missing"));
}

#[test]
fn a_missing_export_is_internal_or_its_module_was_empty() {
    let folder = tempfile::tempdir().unwrap();
    let cached = || Jit::builder().cache_dir(folder.path());
    let in_child = crate::compile_process::apart();
    let builders = [Jit::builder(), Jit::builder().lazy(true), in_child, cached(), cached()];
    for (index, builder) in builders.into_iter().enumerate() {
        let jit = builder.build().unwrap();
        let module = jit.add_ir("m", internal("helper")).unwrap();
        assert_eq!(module.report().cached, index == 4);
        for name in ["helper", "count"] {
            assert_eq!(
                message(module.address(name)),
                format!("m does not export `{name}`\n  help: it is internal to m: give it external linkage")
            );
        }
        assert_eq!(message(module.address("absent")), "m does not export `absent`");

        let help_for = |ir| message(jit.add_ir("m", ir).unwrap().address("f"));
        for empty in ["source_filename = \"m\"", "declare void @f()"] {
            assert!(help(&help_for(empty)).starts_with("the module was empty when it was added"));
        }
        assert_eq!(help_for("@0 = private global i8 0"), "m does not export `f`");
    }
}

#[test]
fn a_module_that_is_built_into_after_it_was_added_was_empty() {
    let context = orcjit::inkwell::context::Context::create();
    let ir = context.create_module("m");
    let module = Jit::new().unwrap().add_module(&ir).unwrap();
    ir.add_function("f", context.void_type().fn_type(&[], false), None);
    assert!(message(module.address("f")).contains("the module was empty when it was added"));
}

#[test]
fn an_objects_static_function_is_internal() {
    let ir = internal("helper");
    let object = quick().build_compiler().unwrap().object(Input::bytes("m", &ir)).unwrap();
    let module = Jit::new().unwrap().add_object("m.o", object).unwrap();
    assert!(help(&message(module.address("helper"))).starts_with("it is internal"));
}

#[test]
fn the_jits_own_lookup_helps_too() {
    let jit = quick().build().unwrap();
    let _module = jit.add_ir("m", internal("helper")).unwrap();
    let error = jit.address("entyr").unwrap_err();
    assert_eq!(
        error.to_string(),
        "nothing in the JIT, its libraries or the process defines `entyr`\n  help: did you mean `entry`?"
    );
    assert!(matches!(error, Error::NotFound { nearest: Some(name), .. } if name == "entry"));
    assert!(help(&message(jit.address("helper"))).starts_with("it is internal to m"));
}

#[test]
fn a_bad_call_shows_both_types_and_the_caller() {
    for lazy in [false, true] {
        let jit = quick().lazy(lazy).build().unwrap();
        let _module = jit.add_ir("m", "define double @half(double %x) { ret double %x }").unwrap();
        assert_eq!(
            message(jit.add_ir("user.ll", forward("f", "half"))),
            "`half` is defined as `double (double)`, but is called as `i64 ()` in user.ll"
        );
    }
}

#[test]
fn openmp_and_vector_math_name_their_libraries() {
    let jit = quick().build().unwrap();
    let uses = |names: &[&str]| -> String {
        names.iter().map(|name| format!("declare void @{name}()  @p.{name} = global ptr @{name}\n")).collect()
    };
    let [omp, gomp] = match std::env::consts::OS {
        "linux" => ["libomp.so", "libgomp.so.1"],
        "macos" => ["libomp.dylib", "libgomp.1.dylib"],
        _ => ["libomp.dll", "libgomp-1.dll"],
    };
    let mvec = if cfg!(target_os = "linux") { "load libmvec.so.1" } else { "without -fveclib" };
    for (names, advice) in [
        (&["__kmpc_fork_call", "omp_get_thread_num"][..], omp),
        (&["omp_get_thread_num"], omp),
        (&["GOMP_parallel", "omp_get_thread_num"], gomp),
        (&["_ZGVdN4v_sin", "_ZGVnN2v_cos"], mvec),
        // These are the guard variables of C++'s statics.
        (&["_ZGVZ1fvE1x", "_ZGVN1a1xE"], "define what is missing"),
    ] {
        let message = message(jit.add_ir("m", uses(names)));
        assert!(help(&message).contains(advice) && help(&message).lines().count() == 1, "{message}");
    }
    let mixed = uses(&["GOMP_parallel", "absent"]);
    assert!(message(jit.add_ir("m", &mixed)).contains(&format!("load {gomp} with `Jit::load_library`\n")));
    let printed = text(&with_input(orcjit().args(["check", "-"]), &mixed).stderr);
    assert!(printed.contains(&format!("load {gomp} with `--load`\n  help: define")), "{printed}");
}

/// Text that the LLVM release beside it was the first to read.
const NEWER_TEXT: [(u32, &str); 20] = [
    (20, "define i1 @f(i32 %x) { %c = icmp samesign ult i32 %x, 1  ret i1 %c }"),
    (20, "define float @f(double %x) { %y = fptrunc fast double %x to float  ret float %y }"),
    (20, "declare void @f(ptr captures(none))"),
    (21, "declare void @f(ptr dead_on_return)"),
    (21, "declare void @f() memory(errnomem: write)"),
    (21, "!0 = !DISubrangeType(name: \"a\")"),
    (22, "!0 = !DIBasicType(name: \"a\", dataSize: 1)"),
    (22, "declare void @f() #0  attributes #0 = { nounwind nocreateundeforpoison }"),
    (22, "define i64 @f(ptr %p) { %a = ptrtoaddr ptr %p to i64  ret i64 %a }"),
    (23, "define float @f(float %x) memory(readwrite, target_mem: none) { ret float %x }"),
    (23, "define float @f(float %x) { %a = fmul float %x, 1.000000e-01  ret float %a }"),
    (23, "define float @f(float %x) { %a = fadd float %x, f0x3F800001  ret float %a }"),
    (23, "define i1 @f(float %x) { %c = fcmp oeq float %x, +inf  ret i1 %c }"),
    (23, "@g = global <2 x double> <double 1.0, double -qnan>"),
    (23, "@g = global double +nan(0x1)"),
    (23, "@g = global fp128 1.000000e+00"),
    (23, "declare void @f(b8)"),
    (23, "declare void @f(ptr dead_on_return(4)) denormal_fpenv(preservesign)"),
    (23, "define float @f(i32 %x) { %y = sitofp nsz i32 %x to float  ret float %y }"),
    (23, "module asm(target_features: \"\") \"\""),
];

#[test]
fn text_from_a_newer_llvm_is_called_that() {
    let jit = quick().build().unwrap();
    let ours: u32 = jit.host().llvm_version.split('.').next().unwrap().parse().unwrap();
    for (release, ir) in NEWER_TEXT {
        match jit.add_ir("m", ir) {
            Err(error @ Error::Parse { .. }) => {
                let message = error.to_string();
                assert!(
                    release > ours && help(&message).starts_with("this text is from a newer LLVM"),
                    "{message}"
                );
            }
            other => assert!(release <= ours, "{ir}: {other:?}"),
        }
    }
    let future = "declare void @f() unheard_of\n!llvm.ident = !{!0}\n!0 = !{!\"clang version 99.1.0\"}";
    let printed = text(&with_input(orcjit().args(["check", "-"]), future).stderr);
    let expected = format!("this text is from a newer LLVM (99 or later) than the LLVM {ours} ");
    assert!(help(&printed).starts_with(&expected), "{printed}");
}

#[test]
fn a_typo_is_not_blamed_on_a_newer_llvm() {
    let jit = quick().build().unwrap();
    for ir in [
        "define flaot @f() { ret float 1.0 }",
        "define float @f(float %x) { %a = fmull float %x, +inf  ret float %a }",
        "declare void @f() memory(target_men: none)",
        "@g = global i32 1.000000e-01",
        "@g = global float inf",
        "@g = global float f0xZ",
        "define void @f() { br label b8 }",
        "define void @f() {\nb8\n ret void }",
        "@g = globl i8 0 ; f0x3F800001 target_mem",
        "bad\n!0 = !{!\"clang version 14.0.6\"}",
        "bad\n!0 = !{!\"Apple clang version 99.0.0\"}",
    ] {
        let error = jit.add_ir("m", ir).unwrap_err();
        assert!(matches!(error, Error::Parse { .. }) && !error.to_string().contains("newer"), "{error}");
    }
}
