//! The first COMDAT of a name is kept whole, and the others are dropped whole.

use orcjit::{Input, Jit};

use super::modes::{bounds_of, in_every_mode, in_list, listed};
use crate::{call, constant, message};

#[test]
fn the_first_copy_wins_whatever_the_linkage() {
    let copy = |linkage: &str, n: i64| {
        format!(
            "$f = comdat any  @v = {linkage} global i64 {n}0, comdat($f)
define {linkage} i64 @f() noinline comdat {{ %v = load i64, ptr @v  %r = add i64 %v, {n}  ret i64 %r }}
define i64 @read{n}() {{ %v = load i64, ptr @v  ret i64 %v }}"
        )
    };
    for (first, second) in [("", ""), ("weak", ""), ("", "weak_odr")] {
        in_every_mode(&[&copy(first, 1), &copy(second, 2)], &[], |module, mode| {
            assert_eq!(
                ["f", "read1", "read2"].map(|name| call(module, name)),
                [11, 10, 10],
                "{mode} {first:?}"
            );
        });
    }
}

#[test]
fn a_copy_that_lost_leaves_the_constructors_and_the_lists() {
    let copy = |n: i64| {
        format!(
            "$runs = comdat any  @runs = weak_odr global i64 0, comdat
             @entry = internal global i64 {n}, {}, comdat($runs)
             @llvm.used = appending global [1 x ptr] [ptr @entry], section \"llvm.metadata\"
             @llvm.global_ctors = appending global [1 x {{i32, ptr, ptr}}] [{{i32, ptr, ptr}} {{i32 65535, ptr @init, ptr @runs}}]
define internal void @init() comdat($runs) {{ atomicrmw add ptr @runs, i64 {n} monotonic  ret void }}
define i64 @read{n}() {{ %v = load i64, ptr @runs  ret i64 %v }}",
            in_list("list")
        )
    };
    in_every_mode(&[&copy(1), &copy(2), &copy(4), &bounds_of("list")], &[], |module, mode| {
        assert_eq!((call(module, "read4"), listed(module)), (1, vec![1]), "{mode}");
    });
}

#[test]
fn what_only_a_lost_copy_uses_need_not_exist() {
    let winner = "$f = comdat any\ndefine weak i64 @f() comdat { ret i64 1 }";
    let loser = "$f = comdat any  declare i64 @missing()\ndefine weak i64 @f() comdat { %n = call i64 @missing()  ret i64 %n }";
    let jit = Jit::new().unwrap();
    assert_eq!(call(&jit.add_all([winner, loser].map(|ir| Input::ir("m", ir))).unwrap(), "f"), 1);
    assert!(message(jit.add_all([loser, winner].map(|ir| Input::ir("m", ir)))).contains("missing"));
}

#[test]
fn other_duplicates_are_still_refused() {
    let unique = "$f = comdat nodeduplicate  define i64 @f() comdat { ret i64 1 }";
    for ir in [unique, &constant("f", 1)] {
        let error = message(Jit::new().unwrap().add_all([ir, ir].map(|ir| Input::ir("m", ir))));
        assert!(error.contains("`f` is defined twice"), "{error}");
    }
}
