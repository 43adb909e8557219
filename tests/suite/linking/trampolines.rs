//! Trampolines work in memory that cannot be executed.

use std::thread;

use orcjit::Jit;

use super::strategies::each_strategy;
use crate::call;
use crate::support::modules::quick;

/// `sum(n)` makes a closure over each of `n..=1` in a frame of its own, and calls each when all exist.
const IR: &str = "
    declare void @llvm.init.trampoline(ptr, ptr, ptr)
    declare ptr @llvm.adjust.trampoline(ptr)
    define internal i64 @add(ptr nest %frame, i64 %x) { %n = load i64, ptr %frame  %r = add i64 %n, %x  ret i64 %r }
    define internal i64 @many(i64 %a, i64 %b, double %c, ptr nest %n, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j) {
      %nest = ptrtoint ptr %n to i64  %whole = fptosi double %c to i64
      %1 = add i64 %a, %whole  %2 = add i64 %1, %nest  %3 = add i64 %2, %e  %4 = add i64 %3, %j  ret i64 %4
    }
    define ptr @hide(ptr %f) noinline optnone { ret ptr %f }
    define i64 @sum(i64 %n) {
      %frame = alloca i64  %memory = alloca [32 x i8]
      %is_last = icmp eq i64 %n, 0  br i1 %is_last, label %end, label %more
    more:
      store i64 %n, ptr %frame
      call void @llvm.init.trampoline(ptr %memory, ptr @add, ptr %frame)
      %known = call ptr @llvm.adjust.trampoline(ptr %memory)  %closure = call ptr @hide(ptr %known)
      %less = sub i64 %n, 1  %rest = call i64 @sum(i64 %less)
      %r = call i64 %closure(i64 %rest)  ret i64 %r
    end: ret i64 0
    }
    define i64 @ten() { %r = call i64 @sum(i64 4)  ret i64 %r }
    @lasting = internal global [33 x i8] zeroinitializer, align 16
    define i64 @arguments() {
      %odd = getelementptr i8, ptr @lasting, i64 1
      call void @llvm.init.trampoline(ptr %odd, ptr @add, ptr null)
      call void @llvm.init.trampoline(ptr %odd, ptr @many, ptr inttoptr (i64 300 to ptr))
      %known = call ptr @llvm.adjust.trampoline(ptr %odd)  %closure = call ptr @hide(ptr %known)
      %r = call i64 %closure(i64 1, i64 0, double 20.0, i64 0, i64 4000, i64 0, i64 0, i64 0, i64 0, i64 50000)
      ret i64 %r
    }";

type Sum = unsafe extern "C" fn(i64) -> i64;

#[test]
fn closures_in_deep_recursion_and_on_many_threads_keep_their_own_frames() {
    each_strategy(IR, |_, module| {
        assert_eq!(call(module, "arguments"), 54321);
        let sum = module.function::<Sum>("sum").unwrap();
        // SAFETY: the IR is the test's own.
        let check = |n: i64| assert_eq!(unsafe { sum.call(n) }, n * (n + 1) / 2);
        thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || (0..10).for_each(|round| check(1000 + thread + round)));
            }
        });
    });
}

#[test]
fn thunks_are_reused_and_go_with_their_module() {
    let jit = quick().build().unwrap();
    let module = jit.add_ir("m", IR).unwrap();
    let before = jit.stats().committed;
    let totals = Vec::from_iter((0..5000).map(|_| (call(&module, "ten"), jit.stats().committed)));
    assert!(totals[0].1 > before && totals.iter().all(|&total| total == (10, totals[0].1)));
    // Builtins, such as a stack probe, stay with the JIT. This IR needs none.
    drop(module);
    assert_eq!(jit.stats().committed, 0);
}

#[test]
fn a_destructor_can_make_one_while_its_module_unloads() {
    let ir = format!(
        "{IR}
         @result = external global i64
         @llvm.global_dtors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 65535, ptr @last, ptr null }}]
         define internal void @last() {{ %r = call i64 @ten()  store i64 %r, ptr @result  ret void }}"
    );
    let (jit, result) = (Jit::new().unwrap(), std::sync::atomic::AtomicI64::new(0));
    jit.define_data("result", result.as_ptr()).unwrap();
    crate::start(&jit.add_ir("m", ir).unwrap());
    assert_eq!(result.into_inner(), 10);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_stack_need_not_be_executable() {
    use crate::support::{fails_in_child, passes_in_child, peers};
    passes_in_child("ours", || {
        assert_eq!(call(&quick().build().unwrap().add_ir("m", IR).unwrap(), "ten"), 10)
    });
    fails_in_child("stock", &["SIGSEGV"], || {
        let stock = peers::Lljit::new(orcjit::inkwell::OptimizationLevel::None);
        let (address, _tracker) = stock.add_ir(IR, "ten").unwrap();
        // SAFETY: this is the function's type. The call is meant to crash.
        unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(address)() };
    });
}

#[test]
#[cfg(not(any(windows, llvm_lacks_aarch64)))]
fn a_target_that_reserves_the_nest_register_refuses_them() {
    let is_x18 = <[u32; 3]>::from(orcjit::inkwell::support::get_llvm_version())[0] < 21;
    let compiler = quick().build_compiler_for("arm64-apple-macos").unwrap();
    match compiler.assembly(orcjit::Input::ir("m", IR)) {
        Ok(assembly) => assert!(!is_x18 && assembly.contains("x15"), "{assembly}"),
        Err(error) => assert!(is_x18 && error.to_string().contains("x18"), "{error}"),
    }
}

/// Windows' code generator removes a call that does not name the funclet that it is in.
#[test]
#[cfg(target_arch = "x86_64")]
fn one_can_be_made_in_a_funclet() {
    let ir = "declare i32 @__CxxFrameHandler3(...)  declare void @risky()  declare void @take(ptr)
        declare ptr @llvm.adjust.trampoline(ptr)
        define void @f(ptr %memory) personality ptr @__CxxFrameHandler3 {
          invoke void @risky() to label %end unwind label %cleanup
        cleanup: %pad = cleanuppad within none []
          %closure = call ptr @llvm.adjust.trampoline(ptr %memory)
          call void @take(ptr %closure) [ \"funclet\"(token %pad) ]
          cleanupret from %pad unwind to caller
        end: ret void }";
    let compiler = quick().build_compiler_for("x86_64-pc-windows-msvc").unwrap();
    let assembly = compiler.assembly(orcjit::Input::ir("m", ir)).unwrap();
    assert!(assembly.contains("__orcjit_adjust_trampoline") && assembly.contains("__imp_take"), "{assembly}");
}
