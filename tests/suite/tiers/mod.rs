//! Tiering: what is optimised and when, and what stays the same.

mod features;
mod host;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use orcjit::{Input, Jit, JitBuilder, JitModule};

use crate::support::modules::{TIER, call_until_swapped, reporter};
use crate::{call, constant, forward, message};

fn tiered() -> JitBuilder {
    Jit::builder().tiered(true)
}

fn optimized(module: &JitModule) -> usize {
    module.wait_for_optimizer().unwrap();
    module.report().optimized_functions
}

#[test]
fn a_hot_function_is_swapped_in_the_background_and_a_cold_one_never() {
    let module = tiered().build().unwrap().add_ir("m", reporter("hot") + &reporter("cold")).unwrap();
    let address = module.address("hot").unwrap();
    assert!((0..900).all(|_| call(&module, "cold") == 0));
    call_until_swapped(&module, "hot");
    assert_eq!((optimized(&module), call(&module, "cold")), (1, 0));
    assert_eq!(module.address("hot").unwrap(), address);
    assert_eq!(
        Vec::from_iter(module.symbols().unwrap().iter().map(|symbol| symbol.name().to_owned())),
        ["cold", "hot"]
    );
}

#[test]
fn one_long_call_makes_its_function_hot_for_the_next() {
    let ir = format!(
        "define i64 @f() {{ entry: {TIER}  br label %loop
         loop: %i = phi i64 [0, %entry], [%next, %loop]  %next = add i64 %i, 1
           %done = icmp eq i64 %next, 5000  br i1 %done, label %end, label %loop
         end: ret i64 %tier }}"
    );
    let module = tiered().build().unwrap().add_ir("m", ir).unwrap();
    assert_eq!((call(&module, "f"), optimized(&module), call(&module, "f")), (0, 1, 1));
}

#[test]
fn a_hot_function_inlines_its_callees_and_those_of_runtime_libraries() {
    let jit = tiered().tier_threshold(u32::MAX).build().unwrap();
    let is_known =
        "(i64 %x) { %known = call i1 @llvm.is.constant.i64(i64 %x)  %r = zext i1 %known to i64  ret i64 %r }";
    jit.add_inlinable(Input::ir("runtime", &format!("define i64 @theirs{is_known}"))).unwrap();
    let ir = format!(
        "declare i64 @theirs(i64)  define i64 @ours{is_known}  @n = internal global i64 0
         define i64 @f() {{ %a = call i64 @ours(i64 1)  %b = call i64 @theirs(i64 1)  %r = add i64 %a, %b
           store i64 %r, ptr @n  ret i64 %r }}"
    );
    let module = jit.add_ir("m", ir).unwrap();
    assert_eq!(call(&module, "f"), 0);
    module.optimize(["f"]).unwrap();
    assert_eq!(call(&module, "f"), 2);
}

#[test]
fn a_request_optimises_what_its_names_reach_in_all_inputs_and_no_more() {
    let (first, second) = (forward("a", "b") + &reporter("c"), reporter("b") + &reporter("d"));
    let module =
        tiered().build().unwrap().add_all([Input::ir("1", &first), Input::ir("2", &second)]).unwrap();
    let tiers = || ["a", "b", "c", "d"].map(|name| call(&module, name));
    module.optimize(["a"]).unwrap();
    assert_eq!((tiers(), optimized(&module)), ([1, 1, 0, 0], 2));
    assert!(message(module.optimize(["e"])).contains("`e`"));
    module.optimize_all().unwrap();
    assert_eq!((tiers(), optimized(&module)), ([1; 4], 4));
}

#[test]
fn a_request_is_no_error_for_a_module_that_is_not_tiered() {
    for builder in [Jit::builder(), Jit::builder().lazy(true), tiered().opt_level(0)] {
        let module = builder.build().unwrap().add_ir("m", constant("f", 1)).unwrap();
        module.optimize(["f"]).and_then(|()| module.optimize_all()).unwrap();
        assert_eq!((optimized(&module), module.report().llvm_functions), (0, 1));
    }
}

#[test]
fn a_module_with_stack_maps_is_optimised_at_once() {
    let ir = format!("define i64 @f() {{ {TIER}  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)  ret i64 %tier }}
        declare void @llvm.experimental.stackmap(i64, i32, ...)");
    let module = tiered().build().unwrap().add_ir("m", ir).unwrap();
    assert_eq!((call(&module, "f"), optimized(&module)), (1, 0));
}

#[test]
fn quick_code_stays_if_optimising_fails() {
    // Only once `%tier` is a constant does the inliner reach the call that cannot be compiled.
    let ir = format!(
        "declare void @forbidden() \"dontcall-error\"=\"only optimised code calls this\"
         define void @call(ptr %f) {{ call void %f()  ret void }}  define void @nothing() {{ ret void }}
         define i64 @f() {{ {TIER}  %target = select i1 %known, ptr @forbidden, ptr @nothing
           call void @call(ptr %target)  ret i64 %tier }}"
    );
    let jit = tiered().tier_threshold(0).build().unwrap();
    let _forbidden = jit.add_ir("other", "define void @forbidden() { ret void }").unwrap();
    let module = jit.add_ir("m", ir + &reporter("g")).unwrap();
    assert_eq!((call(&module, "f"), call(&module, "g")), (0, 0));
    assert!(message(module.wait_for_optimizer()).contains("only optimised code calls this"));
    assert!(message(module.optimize(["f"])).contains("only optimised code calls this"));
    assert_eq!((call(&module, "f"), call(&module, "g")), (0, 1));
    module.wait_for_optimizer().unwrap();
}

#[test]
fn the_cache_serves_both_tiers() {
    let folder = tempfile::tempdir().unwrap();
    for is_cached in [false, true] {
        let jit = tiered().cache_dir(folder.path()).build().unwrap();
        let module = jit.add_ir("m", reporter("f") + &reporter("g")).unwrap();
        assert_eq!(module.report().cached, is_cached);
        call_until_swapped(&module, "f");
        assert_eq!((optimized(&module), module.report().cached, call(&module, "g")), (1, is_cached, 0));
    }
}

#[test]
fn a_module_in_memory_may_be_dropped_before_it_is_optimised() {
    let jit = tiered().build().unwrap();
    let modules = {
        let context = orcjit::inkwell::context::Context::create();
        let parse = || crate::support::peers::parse(&context, &reporter("f"));
        // SAFETY: the module is valid.
        [jit.add_module(&parse()).unwrap(), jit.add_all([unsafe { Input::unchecked(parse()) }]).unwrap()]
    };
    modules.iter().for_each(|module| call_until_swapped(module, "f"));
}

#[test]
fn optimised_code_has_its_functions_name_and_goes_with_its_module() {
    let ir = "define ptr @here() noinline { %pc = call ptr @llvm.returnaddress(i32 0)  ret ptr %pc }
        define internal i64 @inner() noinline { %pc = call ptr @here()  %n = ptrtoint ptr %pc to i64  %r = sub i64 %n, 1  ret i64 %r }
        define i64 @f() { %r = call i64 @inner()  ret i64 %r }";
    let jit = tiered().build().unwrap();
    let before = jit.stats().committed;
    let module = jit.add_ir("m", ir).unwrap();
    let quick = call(&module, "f") as usize;
    module.optimize_all().unwrap();
    let fast = call(&module, "f") as usize;
    assert_ne!(quick, fast);
    assert_eq!([quick, fast].map(|pc| jit.symbol_at(pc).unwrap().name().to_owned()), ["inner"; 2]);
    drop(module);
    assert_eq!((jit.stats().committed, jit.symbol_at(fast).is_none()), (before, true));
}

#[test]
fn threads_run_through_every_swap() {
    const CHAIN: usize = 40;
    let step = |n: usize| {
        format!(
            "define internal i64 @f{n}(i64 %x) noinline {{ atomicrmw add ptr @calls, i64 1 monotonic
               %y = call i64 @f{}(i64 %x)  %r = add i64 %y, {n}  ret i64 %r }}\n",
            n + 1
        )
    };
    let ir = format!(
        "@calls = global i64 0  {}  define internal i64 @f{CHAIN}(i64 %x) {{ ret i64 %x }}
         define i64 @run() {{ %r = call i64 @f0(i64 5)  ret i64 %r }}",
        String::from_iter((0..CHAIN).map(step))
    );
    let module = tiered().tier_threshold(0).threads(3).build().unwrap().add_ir("m", ir).unwrap();
    let is_over = AtomicBool::new(false);
    let runs: usize = thread::scope(|scope| {
        let run = || {
            std::iter::from_fn(|| (!is_over.load(Relaxed)).then(|| assert_eq!(call(&module, "run"), 785)))
                .count()
        };
        let runners = [(); 2].map(|()| scope.spawn(run));
        while module.report().optimized_functions < CHAIN + 2
            && !runners.iter().any(|runner| runner.is_finished())
        {
            thread::sleep(std::time::Duration::from_millis(1));
        }
        is_over.store(true, Relaxed);
        runners.into_iter().map(|runner| runner.join().unwrap()).sum()
    });
    // SAFETY: this is the module's variable, and no thread is running.
    assert_eq!(unsafe { *(module.address("calls").unwrap() as *const usize) }, runs * CHAIN);
}
