//! Features of IR that must mean the same in both tiers, and across them.

use orcjit::{Input, JitBuilder};

use super::{TIER, optimized, tiered};
use crate::support::unwinding::Relay;
use crate::{call, start};

/// `run` must give these results: the first in quick code, and the others once `count` functions have been
/// swapped. That is tried with each function optimised alone, and with all together.
#[track_caller]
fn check_with(builder: JitBuilder, inputs: &[&str], count: usize, results: &[i64]) {
    for threshold in [0, u32::MAX] {
        let jit = builder.clone().tier_threshold(threshold).build().unwrap();
        let module = jit.add_all(inputs.iter().map(|ir| Input::ir("m", ir))).unwrap();
        start(&module);
        assert_eq!(call(&module, "run"), results[0], "quick, threshold {threshold}");
        if threshold > 0 {
            module.optimize_all().unwrap();
        }
        // The background thread may have swapped a caller, with its callee inlined, before that ran.
        assert!((1..=count).contains(&optimized(&module)));
        results[1..]
            .iter()
            .for_each(|&result| assert_eq!(call(&module, "run"), result, "threshold {threshold}"));
        module.optimize_all().unwrap();
        assert_eq!(optimized(&module), count);
    }
}

#[track_caller]
fn check(ir: &str, count: usize, results: &[i64]) {
    check_with(tiered(), &[ir], count, results);
}

#[test]
fn globals_of_every_linkage_exist_once() {
    let names =
        ["0", "private", "internal", "weak", "common", "external", "alias", "local_tls", "tls", "tls_alias"];
    let bump = |name| format!("%old.{name} = atomicrmw add ptr @{name}, i64 1 monotonic\n");
    let sum = names.iter().enumerate().map(|(n, name)| format!("%s{} = add i64 %s{n}, %old.{name}\n", n + 1));
    let ir = format!(
        "@0 = internal global i64 0  @private = private global i64 0  @internal = internal global i64 0
         @weak = weak global i64 0  @common = common global i64 0  @external = global i64 0
         @aliased = internal global i64 0  @alias = internal alias i64, ptr @aliased
         @local_tls = internal thread_local global i64 0  @tls = thread_local global i64 0
         @aliased_tls = internal thread_local global i64 0  @tls_alias = thread_local alias i64, ptr @aliased_tls
         define i64 @run() {{ {} %s0 = add i64 0, 0  {} ret i64 %s10 }}",
        String::from_iter(names.map(bump)),
        String::from_iter(sum)
    );
    check(&ir, 1, &[0, 10, 20]);
}

#[test]
fn each_input_keeps_its_own_locals_and_shares_weak_definitions() {
    let input = |name, step| {
        format!(
            "@n = internal global i64 0  @t = internal thread_local global i64 0  @0 = private constant i64 {step}
             @shared = weak global i64 0
             define weak i64 @which() {{ ret i64 {step}000 }}
             define internal i64 @bump(ptr %p) noinline {{ %step = load i64, ptr @0  %old = atomicrmw add ptr %p, i64 %step monotonic  ret i64 %old }}
             define i64 @{name}() {{ %n = call i64 @bump(ptr @n)  %t = call i64 @bump(ptr @t)  call i64 @bump(ptr @shared)
               %w = call i64 @which()  %nt = add i64 %n, %t  %r = add i64 %nt, %w  ret i64 %r }}"
        )
    };
    let run = "declare i64 @a()  declare i64 @b()  @shared = external global i64
        define i64 @run() { %a = call i64 @a()  %b = call i64 @b()  %s = load i64, ptr @shared
          %ab = add i64 %a, %b  %r = add i64 %ab, %s  ret i64 %r }";
    check_with(tiered(), &[&input("a", 1), &input("b", 10), run], 7, &[2011, 2044, 2077]);
}

#[test]
fn a_function_has_one_address() {
    let ir = "@stored = internal global ptr @f  @table = internal constant [2 x ptr] [ptr @f, ptr @run]
        define internal i64 @f() { %stored = load volatile ptr, ptr @stored  %listed = load ptr, ptr @table
          %a = icmp eq ptr %stored, @f  %b = icmp eq ptr %stored, %listed  %both = and i1 %a, %b
          %r = zext i1 %both to i64  ret i64 %r }
        define i64 @run() { %r = call i64 @f()  ret i64 %r }";
    check(ir, 2, &[1, 1]);
}

#[test]
fn variadic_functions_get_their_arguments() {
    let ir = r#"@format = private constant [12 x i8] c"%d %.0f%lld\00"
        declare i32 @vsnprintf(ptr, i64, ptr, ptr)  declare i64 @strlen(ptr)  declare i32 @atoi(ptr)
        define internal void @print(ptr %out, ...) noinline { %list = alloca [4 x ptr]
          call void @llvm.va_start.p0(ptr %list)  LIST
          call i32 @vsnprintf(ptr %out, i64 64, ptr @format, ptr %passed)  call void @llvm.va_end.p0(ptr %list)  ret void }
        define i64 @run() { %out = alloca [64 x i8]
          call void (ptr, ...) @print(ptr %out, i32 1, double 23.0, i64 45)
          %second = getelementptr i8, ptr %out, i64 2  %n = call i32 @atoi(ptr %second)  %r = sext i32 %n to i64  ret i64 %r }"#;
    // Linux's `va_list` is passed by its address, and the others' is a pointer itself.
    let list = if cfg!(target_os = "linux") {
        "%passed = getelementptr i8, ptr %list, i64 0"
    } else {
        "%passed = load ptr, ptr %list"
    };
    check(&ir.replace("LIST", list), 2, &[2345, 2345]);
}

#[test]
fn guaranteed_tail_calls_take_no_stack() {
    let step = |name, next| {
        format!(
            "define internal i64 @{name}(i64 %n, i64 %sum) noinline {{ %done = icmp eq i64 %n, 0  br i1 %done, label %end, label %on
             end: ret i64 %sum
             on: %m = sub i64 %n, 1  %s = add i64 %sum, 2  %r = musttail call i64 @{next}(i64 %m, i64 %s)  ret i64 %r }}\n"
        )
    };
    let start = "define internal i64 @first(i64 %n, i64 %sum) { %r = musttail call i64 @even(i64 %n, i64 %sum)  ret i64 %r }
        define i64 @run() { %r = call i64 @first(i64 3000000, i64 0)  ret i64 %r }";
    check(&(step("even", "odd") + &step("odd", "even") + start), 4, &[6_000_000; 2]);
}

#[test]
fn structures_and_unusual_conventions_pass_through_the_entry() {
    let ir = "%big = type [5 x i64]
        define internal fastcc void @copy(ptr sret(%big) %out, ptr byval(%big) %in, <4 x float> %v) noinline {
          %all = load %big, ptr %in  %f = extractelement <4 x float> %v, i32 3  %n = fptosi float %f to i64
          %more = insertvalue %big %all, i64 %n, 0  store %big %more, ptr %out  ret void }
        define internal i1 @odd(i64 %n) noinline { %bit = trunc i64 %n to i1  ret i1 %bit }
        define i64 @run() { %in = alloca %big  store %big [i64 1, i64 2, i64 3, i64 4, i64 250], ptr %in  %out = alloca %big
          call fastcc void @copy(ptr sret(%big) %out, ptr byval(%big) %in, <4 x float> <float 0.0, float 0.0, float 0.0, float 7.0>)
          %all = load %big, ptr %out  %first = extractvalue %big %all, 0  %last = extractvalue %big %all, 4
          %sum = add i64 %first, %last  %odd = call i1 @odd(i64 %first)  %bit = zext i1 %odd to i64
          %r = add i64 %sum, %bit  ret i64 %r }";
    check(ir, 3, &[258, 258]);
}

#[test]
fn an_interpreter_with_a_static_table_of_labels_is_optimised() {
    let ir = format!(
        "@labels = internal constant [2 x ptr] [ptr blockaddress(@run, %add), ptr blockaddress(@run, %stop)]
         @code = global [4 x i8] [i8 0, i8 0, i8 0, i8 1]
         define i64 @run() {{ entry: {TIER}  br label %dispatch
         dispatch: %pc = phi i64 [0, %entry], [%next, %add]
           %at = getelementptr i8, ptr @code, i64 %pc  %op = load i8, ptr %at
           %row = getelementptr ptr, ptr @labels, i8 %op  %label = load ptr, ptr %row
           indirectbr ptr %label, [label %add, label %stop]
         add: %next = add i64 %pc, 1  br label %dispatch
         stop: %tens = mul i64 %pc, 10  %r = add i64 %tens, %tier  ret i64 %r }}"
    );
    check(&ir, 1, &[30, 31]);
}

#[test]
fn labels_that_quick_code_has_stored_work_in_optimised_code() {
    let ir = format!(
        "@resume = internal global ptr null  @initial = global ptr blockaddress(@run, %first)
         define i64 @run() {{ entry: {TIER}
           %saved = load ptr, ptr @resume  %initial = load ptr, ptr @initial  %is_new = icmp eq ptr %saved, null
           %label = select i1 %is_new, ptr %initial, ptr %saved
           indirectbr ptr %label, [label %first, label %second, label %second, label %end]
         first: store ptr blockaddress(@run, %second), ptr @resume  br label %end
         second: %twenty = phi i64 [20, %entry], [20, %entry]  store ptr blockaddress(@run, %first), ptr @resume  br label %end
         end: %step = phi i64 [10, %first], [%twenty, %second], [0, %entry]  %r = add i64 %step, %tier  ret i64 %r }}"
    );
    check(&ir, 1, &[10, 21, 11, 21]);
}

#[test]
fn a_table_may_hold_a_label_beside_another_function() {
    let ir = format!(
        "@mixed = internal constant [2 x ptr] [ptr blockaddress(@run, %end), ptr @other]  @row = global i64 0
         define internal i64 @other() noinline {{ ret i64 10 }}
         define i64 @run() {{ entry: {TIER}  %ten = call i64 @other()
           %row = load i64, ptr @row  %at = getelementptr ptr, ptr @mixed, i64 %row  %label = load ptr, ptr %at
           indirectbr ptr %label, [label %end, label %never]
         never: ret i64 0
         end: %r = add i64 %ten, %tier  ret i64 %r }}"
    );
    check(&ir, 2, &[10, 11]);
}

#[test]
fn a_function_whose_label_must_be_code_stays_quick() {
    let ir = format!(
        "@where = global ptr null
         define i64 @marked() {{ entry: {TIER}  br label %here
           here: store ptr blockaddress(@marked, %here), ptr @where  ret i64 %tier }}
         define i64 @run() {{ {TIER}  %m = call i64 @marked()  %tens = mul i64 %m, 10  %r = add i64 %tens, %tier  ret i64 %r }}"
    );
    check(&ir, 1, &[0, 1]);
}

#[test]
fn module_assembly_does_not_stop_tiering() {
    let symbol = if cfg!(target_os = "macos") { "_seven" } else { "seven" };
    let ir = format!(
        "module asm \".data\\0A.globl {symbol}\\0A.p2align 3\\0A{symbol}: .quad 7\\0A.text\"  @seven = external global i64
         define i64 @run() {{ {TIER}  %n = load i64, ptr @seven  %r = add i64 %n, %tier  ret i64 %r }}"
    );
    check(&ir, 1, &[7, 8]);
}

#[test]
fn a_weak_function_that_gave_way_is_not_inlined() {
    let jit = tiered().share_weak(true).build().unwrap();
    let _first = jit.add_ir("first", "@n = global i64 5  define i64 @which() { ret i64 1 }").unwrap();
    let ir = "@n = weak global i64 0  define weak i64 @which() { ret i64 2 }
        define i64 @run() { %w = call i64 @which()  %n = load i64, ptr @n  %r = add i64 %w, %n  ret i64 %r }";
    let module = jit.add_ir("second", ir).unwrap();
    module.optimize_all().unwrap();
    assert_eq!(call(&module, "run"), 6);
}

#[test]
fn a_panic_unwinds_through_both_tiers() {
    extern "C-unwind" fn throw(value: u64) -> u64 {
        std::panic::resume_unwind(Box::new(value))
    }
    let module = tiered()
        .build()
        .unwrap()
        .add_ir(
            "m",
            "define i64 @f(ptr %f, i64 %x) { %r = call i64 %f(i64 %x)  %s = add i64 %r, 1  ret i64 %s }",
        )
        .unwrap();
    let relay = module.function::<Relay>("f").unwrap();
    for count in 0..2 {
        assert_eq!(optimized(&module), count);
        // SAFETY: the code only calls `throw`, and its type allows unwinding.
        let throws = || unsafe { relay.call(throw, 1) };
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(throws)).is_err());
        module.optimize_all().unwrap();
    }
}
