//! How the baseline generator is asked for, and what it reports. Its code is tested in `suite/baseline`.

use orcjit::inkwell::context::Context;
use orcjit::{Input, Jit, JitBuilder, JitModule};

use crate::support::peers;
use crate::{call, constant};

/// `@f` gives 7. The two generators' functions call each other, and share a variable, by local names.
const MIXED: &str = "@count = internal global i64 3
    define internal i64 @plain() { %n = load i64, ptr @count  ret i64 %n }
    define internal i64 @wide() {
      %n = call i64 @plain()  store i64 4, ptr @count
      %v = insertelement <2 x i64> zeroinitializer, i64 %n, i32 1  %r = extractelement <2 x i64> %v, i32 1  ret i64 %r
    }
    define i64 @f() { %a = call i64 @wide()  %b = call i64 @plain()  %r = add i64 %a, %b  ret i64 %r }";

fn baseline() -> JitBuilder {
    Jit::builder().baseline(true)
}

/// The functions of the baseline generator and of LLVM, and the reasons that applied.
fn counts(module: &JitModule) -> (usize, usize, Vec<(&'static str, usize)>) {
    let report = module.report();
    (
        report.baseline_functions,
        report.llvm_functions,
        report.fallbacks().filter(|&(_, count)| count > 0).collect(),
    )
}

#[test]
fn every_way_in_divides_a_module_alike_and_leaves_the_users_own_as_it_was() {
    let (context, cache, dump) =
        (Context::create(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let own = peers::parse(&context, MIXED);
    let before = own.print_to_string();
    let builders = [
        baseline(),
        baseline().lazy(true),
        baseline().passes("verify"),
        baseline().cache_dir(cache.path()),
        baseline().cache_dir(cache.path()),
        baseline().dump_dir(dump.path()),
        Jit::builder().tiered(true),
    ];
    for builder in builders {
        // SAFETY: the IR is valid, nothing else holds the module, and the input is dropped before its context.
        let unchecked = unsafe { Input::unchecked(peers::parse(&context, MIXED)) };
        for input in [Input::ir("m", MIXED), Input::module(&own), unchecked] {
            let module = builder.clone().build().unwrap().add_all([input]).unwrap();
            assert_eq!((call(&module, "f"), counts(&module)), (7, (2, 1, vec![("type", 1)])), "{builder:?}");
        }
    }
    assert_eq!(own.print_to_string(), before);
}

#[test]
fn inputs_of_one_module_keep_their_local_names_apart() {
    let other = MIXED.replace("@f(", "@g(").replace("i64 3", "i64 5");
    let module =
        baseline().build().unwrap().add_all([Input::ir("f", MIXED), Input::ir("g", &other)]).unwrap();
    assert_eq!((call(&module, "f"), call(&module, "g"), counts(&module)), (7, 9, (4, 2, vec![("type", 2)])));
}

#[test]
fn it_implies_level_0_and_is_the_first_tier_unless_refused() {
    for (builder, expected) in [
        (baseline().opt_level(3), (1, 0)),
        (Jit::builder().opt_level(0), (0, 1)),
        (Jit::builder().tiered(true), (1, 0)),
        (Jit::builder().tiered(true).baseline(false), (0, 1)),
    ] {
        let (ours, llvms, _) =
            counts(&builder.clone().build().unwrap().add_ir("m", constant("f", 1)).unwrap());
        assert_eq!((ours, llvms), expected, "{builder:?}");
    }
    let module = baseline().tiered(true).build().unwrap().add_ir("m", constant("f", 1)).unwrap();
    module.optimize_all().unwrap();
    assert_eq!((module.report().optimized_functions, counts(&module)), (1, (1, 1, vec![])));
}

#[test]
fn a_module_with_nothing_for_one_of_the_generators_links() {
    let wide = "define half @h(half %x) { ret half %x }";
    for (ir, expected) in [("declare void @f()", (0, 0, vec![])), (wide, (0, 1, vec![("type", 1)]))] {
        assert_eq!(counts(&baseline().build().unwrap().add_ir("m", ir).unwrap()), expected, "{ir}");
    }
}

#[test]
fn a_table_of_labels_goes_to_llvm_with_their_function() {
    let ir = constant("plain", 1)
        + "@labels = internal constant [2 x ptr] [ptr blockaddress(@f, %first), ptr blockaddress(@f, %second)]
        define i64 @f() \"unheard-of\" {
          %n = call i64 @plain()  %entry = getelementptr ptr, ptr @labels, i64 %n  %label = load ptr, ptr %entry
          indirectbr ptr %label, [label %first, label %second]
        first: ret i64 10
        second: ret i64 20 }";
    let module = baseline().build().unwrap().add_ir("m", ir).unwrap();
    assert_eq!((call(&module, "f"), counts(&module)), (20, (1, 1, vec![("attribute", 1)])));
}

#[test]
fn a_compiler_gives_one_object() {
    let jit = baseline().build().unwrap();
    let object = jit.compiler().object(Input::ir("m", MIXED)).unwrap();
    assert_eq!(call(&jit.add_object("m.o", object).unwrap(), "f"), 7);
}
