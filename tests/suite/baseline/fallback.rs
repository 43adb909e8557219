//! What the baseline generator leaves to LLVM, within a module of which it compiles the rest.

use orcjit::Error;

use super::{baseline, counts, quick};
use crate::{call, start};

/// The attributes and the body of a function that is left to LLVM. It computes `%y` from `%x`.
const LEFT: &[(&str, &str)] = &[
    (
        "",
        "%a = insertelement <2 x i64> <i64 1, i64 2>, i64 %x, i32 0  %b = mul <2 x i64> %a, %a
         %y = call i64 @llvm.vector.reduce.add.v2i64(<2 x i64> %b)",
    ),
    ("", r#"%y = call i64 asm "", "=r,0"(i64 %x)"#),
    #[cfg(target_arch = "x86_64")]
    ("", "%a = sitofp i64 %x to x86_fp80  %b = fmul x86_fp80 %a, %a  %y = fptosi x86_fp80 %b to i64"),
    ("", "%a = uitofp i64 %x to half  %b = bitcast half %a to i16  %y = zext i16 %b to i64"),
    (
        "",
        "%a = zext i64 %x to i256  %b = shl i256 %a, 190  %c = lshr i256 %b, 187  %y = trunc i256 %c to i64",
    ),
    ("", "%a = zext i64 %x to i128  switch i128 %a, label %on [i128 -1, label %on]\non: %y = add i64 %x, 1"),
    ("", "%y = call i64 @llvm.ushl.sat.i64(i64 %x, i64 3)"),
    (r#""unheard-of"="1""#, "%y = add i64 %x, 9"),
];

/// Functions of both kinds call each other, and share variables that nothing outside can name.
fn module(attributes: &str, body: &str) -> String {
    format!(
        "@count = internal global i64 1  @0 = private global i64 2  @own = internal thread_local global i64 3
         @table = internal constant [2 x ptr] [ptr @plain, ptr @left]
         @other_name = internal alias i64 (i64), ptr @left
         @llvm.global_ctors = appending global [2 x {{i32, ptr, ptr}}]
           [{{i32, ptr, ptr}} {{i32 2, ptr @start_left, ptr null}}, {{i32, ptr, ptr}} {{i32 1, ptr @start_plain, ptr null}}]
         define internal void @start_plain() {{ store i64 5, ptr @count  ret void }}
         define internal void @start_left() {attributes} {{ %x = load i64, ptr @count  {body}  store i64 %y, ptr @count  ret void }}
         define private i64 @plain(i64 %x) {{
           %a = atomicrmw add ptr @count, i64 %x monotonic  %b = atomicrmw add ptr @0, i64 %a monotonic
           %c = atomicrmw add ptr @own, i64 %b monotonic  %r = urem i64 %c, 1000  ret i64 %r
         }}
         define internal i64 @left(i64 %given) {attributes} {{
           %x = call i64 @plain(i64 %given)  {body}
           %d = atomicrmw xor ptr @count, i64 %y monotonic  %e = atomicrmw add ptr @0, i64 %d monotonic
           %f = atomicrmw add ptr @own, i64 %e monotonic
           %first = load volatile ptr, ptr @table  %same = icmp eq ptr %first, @plain
           %r = select i1 %same, i64 %f, i64 -1  ret i64 %r
         }}
         define i64 @entry() {{
           %second = load volatile ptr, ptr getelementptr (ptr, ptr @table, i64 1)  %same = icmp eq ptr %second, @left
           %a = call i64 %second(i64 7)  %b = call i64 @other_name(i64 %a)  %c = call i64 @plain(i64 %b)
           %sum = add i64 %b, %c  %r = select i1 %same, i64 %sum, i64 -1  ret i64 %r
         }}"
    )
}

#[test]
fn both_generators_share_one_modules_internals() {
    let jits =
        [quick(), baseline(), baseline().lazy(true), baseline().tiered(true)].map(|it| it.build().unwrap());
    for (attributes, body) in LEFT {
        let [(expected, _), eager, lazy, tiered] = jits.each_ref().map(|jit| {
            let module = jit.add_ir("m", module(attributes, body)).unwrap();
            start(&module);
            ([(); 3].map(|()| call(&module, "entry")), counts(&module))
        });
        assert!(!expected.contains(&-1));
        assert_eq!([eager.0, lazy.0, tiered.0], [expected; 3], "{body}");
        assert_eq!([eager.1, lazy.1], [(3, 2); 2], "{body}");
        assert!(tiered.1.0 >= 3 && tiered.1.1 >= 2, "{body}: {tiered:?}");
    }
}

/// A message up to its first address, from where it describes the layout of the code.
fn without_addresses(error: Error) -> String {
    error.to_string().split(" 0x").next().unwrap().into()
}

/// Adding each module must have the same outcome, message included, with and without the baseline generator.
fn same_outcomes(modules: impl IntoIterator<Item = String>) -> usize {
    let jits = [quick(), baseline()].map(|builder| builder.build().unwrap());
    let is_refused = |ir: &String| {
        let [expected, found] =
            jits.each_ref().map(|jit| jit.add_ir("m", ir).map(drop).map_err(without_addresses));
        assert_eq!(found, expected, "{ir:.2000}");
        found.is_err()
    };
    let refused = modules.into_iter().filter(is_refused).count();
    let good = jits[1].add_ir("good", crate::constant("answer", 42)).unwrap();
    assert_eq!((call(&good, "answer"), counts(&good)), (42, (1, 0)));
    refused
}

#[test]
fn mistakes_get_the_same_errors() {
    let mistakes = [
        "declare void @absent()  define void @f() { call void @absent()  ret void }",
        "@absent = external global i8  define ptr @f() { ret ptr @absent }",
        "@absent = external thread_local global i8  define i8 @f() { %x = load i8, ptr @absent  ret i8 %x }",
        "define i32 @f() { ret i64 0 }",
        "define i32 @f() { %a = add i32 %b, 1  %b = add i32 %a, 1  ret i32 %b }",
        r#"define void @f() { call void asm "no_such_instruction", ""()  ret void }"#,
        "declare void @llvm.unheard.of()  define void @f() { call void @llvm.unheard.of()  ret void }",
        r#"define void @g() "dontcall-error"="no" { ret void }  define void @f() { call void @g()  ret void }"#,
        r#"define void @f() gc "unheard-of" { ret void }"#,
        "@huge = global [1000000000000 x i64] zeroinitializer",
    ];
    let with_company = mistakes.map(|ir| format!("{ir}\n{}", crate::constant("plain", 1)));
    assert_eq!(same_outcomes(with_company), mistakes.len());
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn the_files_that_stock_llvm_mishandles_get_the_same_errors() {
    let files =
        ["input/bad/refuse", "input/bad/survive"].map(|folder| crate::support::fixtures(folder, "ll"));
    // LLVM cannot write this file's group as ELF. The baseline generator writes no groups, and links it.
    let paths = files.iter().flatten().filter(|path| !path.ends_with("comdat_largest.ll"));
    let refused = same_outcomes(paths.map(|path| std::fs::read_to_string(path).unwrap()));
    assert!(refused >= files[0].len());
}
