//! A compiler keeps its optimiser and code generator between modules, which LLVM does not expect. So what
//! it emits for a module must not depend on what it compiled before. `tests/system/shortcuts.rs` checks
//! that on the corpus's C, C++ and Rust too.

use std::fs;

use orcjit::inkwell::OptimizationLevel;
use orcjit::{Input, Jit};

use crate::support::fixtures;

/// One module for each kind of state that the code generator builds up.
const MODULES: &[&str] = &[
    "define i64 @f() { ret i64 1 }",
    "@only_data = global i64 1",
    "define double @f(double %x) { %y = fmul double %x, 1.234  ret double %y }",
    r#"@text = private unnamed_addr constant [3 x i8] c"hi\00"  define ptr @f() { ret ptr @text }"#,
    "@v = external global i64  declare void @g(i64)  define void @f() { %x = load i64, ptr @v  call void @g(i64 %x)  ret void }",
    "declare extern_weak void @maybe()  define ptr @f() { ret ptr @maybe }",
    "@t = thread_local global i64 1  define i64 @f() { %x = load i64, ptr @t  ret i64 %x }",
    "@c = common global i64 0  @a = alias void (), ptr @f  define weak void @f() align 256 { ret void }",
    "@0 = internal global i64 0  define ptr @f() { ret ptr @0 }",
    "define dllexport void @f() { ret void }  @llvm.used = appending global [1 x ptr] [ptr @f]",
    "define void @f() { ret void }
     @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 7, ptr @f, ptr null}]",
    r#"@v = global i8 1, section "__DATA,mine""#,
    r#"@v = constant i8 1, section "__DATA,mine""#,
    "@table = global ptr blockaddress(@f, %b)  define void @f(ptr %p) { indirectbr ptr %p, [label %b]  b: ret void }",
    "declare void @g(i64)
     define void @f(i64 %x) {
       switch i64 %x, label %e [i64 0, label %a  i64 1, label %b  i64 2, label %c  i64 3, label %d]
       a: call void @g(i64 5)  br label %b
       b: call void @g(i64 9)  br label %c
       c: call void @g(i64 2)  br label %d
       d: call void @g(i64 7)  br label %e
       e: ret void }",
    "declare void @g(ptr)  define void @f() sspreq { %a = alloca [9000 x i8]  call void @g(ptr %a)  ret void }",
    r#"define void @f() "patchable-function-entry"="4" { ret void }"#,
    r#"define void @f() "function-instrument"="xray-always" { ret void }"#,
    r#"define void @f() prefix i32 7 { ret void }  !llvm.ident = !{!0}  !0 = !{!"a producer"}"#,
    r#"define void @f() { ret void }
       !llvm.module.flags = !{!0, !1}
       !0 = !{i32 8, !"cf-protection-branch", i32 1}  !1 = !{i32 8, !"branch-target-enforcement", i32 1}"#,
    r#"define float @f(float %x, float %y) "unsafe-fp-math"="true" "no-nans-fp-math"="true" "no-signed-zeros-fp-math"="true" {
         %z = fsub float %x, %x  ret float %z }"#,
    "define float @f(float %x) { %z = fsub float %x, %x  ret float %z }",
    r#"define void @f() "split-stack" { %a = alloca [900 x i8]  store volatile i8 0, ptr %a  ret void }"#,
    "$f = comdat any  define linkonce_odr void @f() comdat { ret void }  @keep = global ptr @f",
    "@v = external global i8  @got = private unnamed_addr constant ptr @v
     @offset = global i32 trunc (i64 sub (i64 ptrtoint (ptr @got to i64), i64 ptrtoint (ptr @offset to i64)) to i32)",
    "@f = ifunc void (), ptr @pick  define internal ptr @pick() { ret ptr null }",
    r#"!llvm.linker.options = !{!0}  !0 = !{!"a", !"b"}  !llvm.dependent-libraries = !{!1}  !1 = !{!"m"}"#,
    r#"declare void @g()
       define void @f() "sign-return-address"="all" "branch-target-enforcement" "frame-pointer"="all" { call void @g()  ret void }"#,
    r#"declare void @g()  define void @f(ptr %p) minsize { call void @g()  store volatile i64 1, ptr %p  ret void }"#,
    r#"define void @f() { ret void }
       !llvm.module.flags = !{!0, !1, !2, !3}
       !0 = !{i32 1, !"wchar_size", i32 4}  !1 = !{i32 7, !"uwtable", i32 2}  !2 = !{i32 7, !"frame-pointer", i32 2}
       !3 = !{i32 2, !"SDK Version", [2 x i32] [i32 14, i32 0]}"#,
    r#"module asm ".macro twice\0Anop\0Anop\0A.endm\0A.set answer, 42""#,
    r#"define void @f() { call void asm sideeffect "again${:uid}: nop", ""()  ret void }"#,
    r#"declare void @llvm.experimental.stackmap(i64, i32, ...)
       define void @f(i64 %x) { call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i64 %x)  ret void }"#,
    r#"declare void @g()  define void @f() gc "statepoint-example" { call void @g()  ret void }"#,
    r#"declare i32 @__gxx_personality_v0(...)  declare void @g()
       define void @f() personality ptr @__gxx_personality_v0 {
         invoke void @g() to label %done unwind label %pad
         pad: %e = landingpad { ptr, i32 } catch ptr null  br label %done
         done: ret void }"#,
    r#"define void @f() { call void asm sideeffect "no_such_instruction", ""()  ret void }"#,
];

/// LLVM pads an empty COFF string table with zeros to the size of the last one. That does no harm,
/// and a long name in each module keeps it out of the comparison.
const LONG_NAME: &str = "\n@a_long_name = global i8 0";

/// An error counts as output too: it must be the same, and leave nothing behind.
fn compare(triple: &str, modules: &[String]) {
    for level in [OptimizationLevel::None, OptimizationLevel::Default] {
        let new = || Jit::builder().opt_level(level).build_compiler_for(triple).unwrap();
        let compile = |compiler: &orcjit::Compiler, ir: &str| {
            compiler.object(Input::ir("m", ir)).map_err(|error| error.to_string())
        };
        let fresh: Vec<_> = modules.iter().map(|ir| compile(&new(), ir)).collect();
        let refusals: Vec<_> = fresh.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
        assert!(refusals.len() <= modules.len() / 6, "{triple}: {refusals:#?}");

        let (reused, mut random) = (new(), fastrand::Rng::with_seed(0));
        let mut order = Vec::from_iter(0..modules.len());
        random.shuffle(&mut order);
        for (step, &index) in order.iter().enumerate() {
            // Some state only shows when the same kind of module comes next.
            assert!(
                (0..2).all(|_| compile(&reused, &modules[index]) == fresh[index]),
                "{triple}, {level:?}: after the modules {:?}, this differs:\n{:.600}",
                &order[..step],
                modules[index]
            );
        }
    }
}

const TRIPLES: &[&str] = &[
    "x86_64-unknown-linux-gnu",
    "x86_64-apple-macosx",
    "x86_64-pc-windows-msvc",
    // An LLVM for Windows need not have AArch64.
    #[cfg(unix)]
    "aarch64-unknown-linux-gnu",
    #[cfg(unix)]
    "arm64-apple-macosx",
    #[cfg(any(unix, target_arch = "aarch64"))]
    "aarch64-pc-windows-msvc",
];

#[test]
fn no_module_leaves_state_behind_on_any_target() {
    let modules: Vec<_> = MODULES.iter().map(|ir| ir.to_string() + LONG_NAME).collect();
    TRIPLES.iter().for_each(|triple| compare(triple, &modules));
}

#[test]
fn the_corpus_compiles_alike_in_any_order() {
    let modules: Vec<_> =
        fixtures("corpus", "ll").iter().map(|path| fs::read_to_string(path).unwrap() + LONG_NAME).collect();
    compare(Jit::builder().build_compiler().unwrap().target().triple(), &modules);
}
