//! Compiling on several threads.

use std::fs;

use orcjit::{Input, Jit, JitBuilder, JitModule};

use crate::support::modules::spread_out;
use crate::{call, constant, forward, message, start};

fn on(threads: usize) -> JitBuilder {
    Jit::builder().threads(threads)
}

/// Each function lands in a shard of its own.
const PROGRAM: &str = r#"
@count = internal global i64 0
@local_tls = internal thread_local global i64 100
@0 = private constant [2 x ptr] [ptr @bump, ptr @first]
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 2, ptr @double, ptr null }, { i32, ptr, ptr } { i32 1, ptr @set, ptr null }]
@other_name = alias i64 (), ptr @bump
define internal void @double() { %n = load i64, ptr @count  %m = mul i64 %n, 2  store i64 %m, ptr @count  ret void }
define internal i64 @bump() noinline { %old = atomicrmw add ptr @count, i64 1 monotonic  ret i64 %old }
define i64 @first() { %f = load volatile ptr, ptr @0  %n = call i64 %f()  %t = atomicrmw add ptr @local_tls, i64 100 monotonic
  %r = add i64 %n, %t  ret i64 %r }
define internal void @set() { store i64 3, ptr @count  ret void }
define i64 @second() { %n = call i64 @other_name()  %t = load i64, ptr @local_tls  %r = add i64 %n, %t  ret i64 %r }
"#;

fn assert_runs(module: &JitModule) {
    start(module);
    assert_eq!(["first", "second", "other_name"].map(|name| call(module, name)), [106, 207, 8]);
}

fn names(module: &JitModule) -> Vec<String> {
    module.symbols().unwrap().iter().map(|symbol| symbol.name().to_owned()).collect()
}

/// The cache's entries after `ir` has been compiled, each with how many objects it has.
fn entries(builder: JitBuilder, ir: &str) -> Vec<(usize, Vec<u8>)> {
    let folder = tempfile::tempdir().unwrap();
    let jit = builder.cache_dir(folder.path()).build().unwrap();
    for is_cached in [false, true] {
        let module = jit.add_ir("m", ir).unwrap();
        assert_eq!(module.report().cached, is_cached);
        assert_runs(&module);
    }
    let entries = fs::read_dir(folder.path()).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    entries.map(|entry| (1 + entry.windows(7).filter(|bytes| bytes == b"\0shard ").count(), entry)).collect()
}

#[test]
fn a_large_module_is_divided_the_same_way_on_every_run_and_cached_whole() {
    let ir = spread_out(PROGRAM);
    let divided = entries(on(5), &ir);
    assert!(matches!(divided[..], [(5, _)]), "{:?}", divided[0].0);
    assert!(divided == entries(on(5), &ir));
    assert!(matches!(entries(on(1), &ir)[..], [(1, _)]));
    assert!(entries(on(5), PROGRAM) == entries(on(1), PROGRAM), "a small module is not divided");
}

#[test]
fn a_divided_module_has_the_names_of_a_whole_one() {
    let ir = spread_out(&format!("{PROGRAM}define ptr @where() {{ ret ptr @set }}"));
    let (jit, whole) = (on(6).build().unwrap(), on(1).build().unwrap().add_ir("m", &ir).unwrap());
    let divided = jit.add_ir("m", &ir).unwrap();
    start(&divided);
    assert_eq!(names(&divided), names(&whole));
    // SAFETY: the function only returns an address.
    let address = unsafe { divided.function::<unsafe extern "C" fn() -> *const u8>("where").unwrap().call() };
    assert_eq!(jit.symbol_at(address as usize).unwrap().name(), "set");
    assert!(message(divided.function::<unsafe extern "C" fn() -> f64>("second")).contains("i64 ()"));
}

#[test]
fn a_large_part_of_a_lazy_module_is_divided_too() {
    let folder = tempfile::tempdir().unwrap();
    let calls = String::from_iter((0..5).map(|n| format!("call void @ballast.{n}()\n")));
    let ir = format!("{} define void @all() {{ {calls} call i64 @first()  ret void }}", spread_out(PROGRAM));
    let module = on(4).lazy(true).cache_dir(folder.path()).build().unwrap().add_ir("m", ir).unwrap();
    let entries = || fs::read_dir(folder.path()).unwrap().count();
    let before = entries();
    module.address("all").unwrap();
    assert_eq!(entries() - before, 4);
    assert_runs(&module);
}

#[test]
fn inlining_crosses_shards() {
    let is_known =
        "(i64 %x) { %known = call i1 @llvm.is.constant.i64(i64 %x)  %r = zext i1 %known to i64  ret i64 %r }";
    let caller = |n| {
        format!(
            "\ndefine i64 @f{n}() {{ %a = call i64 @exported(i64 {n})  %b = call i64 @local(i64 {n})  %r = add i64 %a, %b  ret i64 %r }}"
        )
    };
    let ir = format!(
        "\ndefine i64 @exported{is_known}\ndefine internal i64 @local{is_known}{}",
        String::from_iter((0..4).map(caller))
    );
    let module = on(4).build().unwrap().add_ir("m", spread_out(&ir)).unwrap();
    assert_eq!(["f0", "f1", "f2", "f3"].map(|name| call(&module, name)), [2; 4]);
}

#[test]
fn divided_inputs_keep_their_locals_apart() {
    let renamed = ["first", "second", "other_name", "ballast"]
        .iter()
        .fold(spread_out(PROGRAM), |ir, name| ir.replace(name, &format!("{name}2")));
    let context = orcjit::inkwell::context::Context::create();
    let in_memory = crate::support::peers::parse(&context, &spread_out(PROGRAM));
    let module =
        on(4).build().unwrap().add_all([Input::module(&in_memory), Input::ir("2", &renamed)]).unwrap();
    assert_runs(&module);
    assert_eq!(call(&module, "first2"), 106);
}

#[test]
fn many_inputs_link_in_their_order_and_the_first_error_wins() {
    let mut irs = Vec::from_iter((0..20).map(|n| {
        forward(&format!("f{n}"), &format!("f{}", n + 1))
            + &format!("define weak i64 @which() {{ ret i64 {n} }}")
    }));
    irs.push(constant("f20", 9));
    let (jit, names) = (on(4).build().unwrap(), Vec::from_iter((0..=20).map(|n| format!("input{n}"))));
    let add = |irs: &[String]| jit.add_all(names.iter().zip(irs).map(|(name, ir)| Input::ir(name, ir)));
    let module = add(&irs).unwrap();
    assert_eq!((call(&module, "f0"), call(&module, "which")), (9, 0));
    irs[7..].fill("define oops".into());
    assert!(message(add(&irs)).contains("input7"));
}

#[test]
fn assembly_that_shares_a_label_keeps_its_module_whole() {
    let reference = if cfg!(target_arch = "x86_64") { "lea shared(%rip), $0" } else { "adr $0, shared" };
    let ir = format!(
        "\ndefine void @definer() {{ call void asm sideeffect \"shared: nop\", \"\"()  ret void }}{PROGRAM}\
         define i64 @user() {{ %r = call i64 asm \"{reference}\", \"=r\"()  ret i64 %r }}"
    );
    assert!(matches!(entries(on(4), &spread_out(&ir))[..], [(1, _)]));
}
