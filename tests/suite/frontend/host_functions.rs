//! Host functions as Rust runtimes write them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::message;
use crate::support::fails_in_child;
use crate::support::modules::quick;

#[repr(C)]
struct Vm<'a> {
    gas: u64,
    price: &'a u64,
}

#[test]
fn parameters_may_be_references_and_have_lifetimes() {
    extern "C" fn charge(vm: &mut Vm<'_>, units: u64) {
        vm.gas -= units * vm.price;
    }
    extern "C" fn add(total: &mut u64, a: &u64, b: Option<&u64>, c: &u64, d: &u64) {
        *total += a + b.unwrap_or(&0) + c + d;
    }
    let jit = quick().build().unwrap();
    jit.define("charge", charge as extern "C" fn(&mut Vm<'_>, u64)).unwrap();
    jit.define("add", add as extern "C" fn(&mut u64, &u64, Option<&u64>, &u64, &u64)).unwrap();
    jit.define_closure("left", |vm: &mut Vm<'_>| vm.gas).unwrap();
    let ir = "declare void @charge(ptr, i64)  declare i64 @left(ptr)  declare void @add(ptr, ptr, ptr, ptr, ptr)
        define i64 @run(ptr %vm) { call void @charge(ptr %vm, i64 2)  %n = call i64 @left(ptr %vm)  ret i64 %n }
        define void @thrice(ptr %total, ptr %n) { call void @add(ptr %total, ptr %n, ptr null, ptr %n, ptr %n)  ret void }";
    let (module, price, mut total) = (jit.add_ir("m", ir).unwrap(), 10, 1);
    let mut vm = Vm { gas: 100, price: &price };
    let thrice = module.function::<unsafe extern "C" fn(&mut u64, &u64)>("thrice").unwrap();
    let unchecked = module.function_unchecked::<unsafe extern "C" fn(&mut u64, &u64)>("thrice").unwrap();
    let run = module.function::<unsafe extern "C" fn(_) -> u64>("run").unwrap();
    // SAFETY: the IR passes each pointer on as the type that it was given as.
    unsafe {
        thrice.call(&mut total, &price);
        unchecked.call(&mut total, &31);
        assert_eq!((run.call(&mut vm), total), (80, 124));
    }
    assert!(
        message(module.function::<unsafe extern "C" fn(&u64, u64)>("thrice")).contains("void (ptr, i64)")
    );
}

#[test]
fn a_pointer_that_is_not_a_c_functions_is_refused_with_what_to_write() {
    let jit = quick().build().unwrap();
    assert!(message(jit.define("f", (|| ()) as fn())).contains("declare it `extern \"C\"`"));
    assert!(message(jit.define("f", &5u8)).contains("define_data"));
}

#[test]
fn an_unwinding_closures_panic_stops_its_caller() {
    fn over_budget(_: u64) -> *mut u8 {
        panic!("over budget")
    }
    let allocate_and_store = |unwinds: bool| {
        let jit = quick().build().unwrap();
        if unwinds {
            jit.define_unwinding_closure("alloc", over_budget)
        } else {
            jit.define_closure("alloc", over_budget)
        }
        .unwrap();
        let ir = "declare ptr @alloc(i64)  define void @f() { %p = call ptr @alloc(i64 8)  store i64 1, ptr %p  ret void }";
        let f = jit.add_ir("m", ir).unwrap().function::<unsafe extern "C-unwind" fn()>("f").unwrap();
        // SAFETY: the closure never returns, except in the control, whose process is there to crash.
        let payload = catch_unwind(AssertUnwindSafe(|| unsafe { f.as_raw()() })).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"over budget"));
    };
    fails_in_child("a default of null", &["SIGSEGV", "SIGBUS", "0xc0000005", "exit code: 5"], || {
        allocate_and_store(false)
    });
    allocate_and_store(true);
}
