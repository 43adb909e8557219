//! Host closures, and host code that comes back into the JIT.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use orcjit::{Jit, JitModule};

use crate::{call, constant, forward, start};

#[test]
fn a_closure_gets_every_kind_of_argument() {
    let (jit, offset) = (Jit::new().unwrap(), 0.5);
    let sum = move |a: i8, b: u16, c: f32, d: *const u8, e: bool, f: i64, g: i32, h: f64, i: u8, j: i64| {
        f64::from(a)
            + f64::from(b)
            + f64::from(c)
            + (d as usize) as f64
            + f64::from(e)
            + (f + j) as f64
            + f64::from(g)
            + h
            + f64::from(i)
            + offset
    };
    jit.define_closure("sum", sum).unwrap();
    let ir = "declare double @sum(i8, i16, float, ptr, i1, i64, i32, double, i8, i64)
        define i64 @f() {
          %s = call double @sum(i8 -1, i16 -1, float 0.5, ptr inttoptr (i64 4 to ptr), i1 true, i64 10, i32 -20, double 100.0, i8 -56, i64 1000)
          %r = fptosi double %s to i64
          ret i64 %r
        }";
    assert_eq!(call(&jit.add_ir("m", ir).unwrap(), "f"), -1 + 65535 + 1 + 4 + 1 + 10 - 20 + 100 + 200 + 1000);
}

#[test]
fn a_closure_lives_as_long_as_code_that_can_call_it() {
    let (jit, held) = (Jit::new().unwrap(), Arc::new(3));
    let witness = Arc::downgrade(&held);
    jit.define_closure("get", move || -> i64 { *held }).unwrap();
    let module = jit.add_ir("m", forward("f", "get")).unwrap();
    drop(jit);
    assert_eq!(call(&module, "f"), 3);
    drop(module);
    assert!(witness.upgrade().is_none());
}

#[test]
fn a_closures_panic_goes_around_the_code_that_called_it() {
    let jit = Jit::new().unwrap();
    jit.define_closure("fail", || -> i64 { panic::resume_unwind(Box::new("from the closure")) }).unwrap();
    let ir = "@seen = global i64 -1  declare i64 @fail()
        define i64 @f() nounwind { %r = call i64 @fail()  store volatile i64 %r, ptr @seen  ret i64 1 }
        define i64 @get() { %r = load i64, ptr @seen  ret i64 %r }";
    let module = jit.add_ir("m", ir).unwrap();
    let payload = panic::catch_unwind(AssertUnwindSafe(|| call(&module, "f"))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"from the closure"));
    assert_eq!(call(&module, "get"), 0, "the code ran on with the default value");

    // With no `call` to continue from, the panic must not come out of a later one.
    let raw = module.function::<unsafe extern "C" fn() -> i64>("f").unwrap().as_raw();
    // SAFETY: the module is loaded.
    assert_eq!((unsafe { raw() }, call(&module, "get")), (1, 0));
}

#[test]
fn host_code_can_use_the_jit_from_a_call_a_constructor_and_a_destructor() {
    static STATE: Mutex<(Option<Jit>, Option<JitModule>)> = Mutex::new((None, None));
    static TOTAL: AtomicI64 = AtomicI64::new(0);
    extern "C" fn reenter() -> i64 {
        let (jit, module) = STATE.lock().unwrap().clone();
        let jit = jit.unwrap();
        let total = TOTAL.fetch_add(call(&jit.add_ir("inner", constant("one", 1)).unwrap(), "one"), Relaxed);
        jit.define(&format!("name{total}"), reenter as extern "C" fn() -> i64).unwrap();
        module.inspect(start).map_or(0, |module| call(&module, "ten"))
    }
    let jit = Jit::new().unwrap();
    jit.define("reenter", reenter as extern "C" fn() -> i64).unwrap();
    let hook = |list| {
        format!(
            "@llvm.global_{list} = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 65535, ptr @hook, ptr null }}]\n"
        )
    };
    let ir = hook("ctors")
        + &hook("dtors")
        + &forward("f", "reenter")
        + &constant("ten", 10)
        + "define void @hook() { call i64 @reenter()  ret void }";
    let module = jit.add_ir("m", ir).unwrap();
    *STATE.lock().unwrap() = (Some(jit), Some(module.clone()));
    start(&module);
    assert_eq!(call(&module, "f"), 10);
    STATE.lock().unwrap().1 = None;
    drop(module);
    assert_eq!(TOTAL.load(Relaxed), 3);
}
