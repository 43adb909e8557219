//! Forward references, and replaceable functions that call each other.

use std::sync::{Arc, Mutex};
use std::thread;

use orcjit::{Function, Jit, Replaceable};

use super::eager_and_lazy;
use crate::support::modules::quick;
use crate::support::{fails_in_child, scaled};
use crate::{call, forward, message, start};

type Predicate = unsafe extern "C" fn(i64) -> i64;

/// IR for `body`, which gives `base` for 0, and otherwise asks `other` about the number before.
fn step_ir(other: &str, base: i64) -> String {
    format!(
        "declare i64 @{other}(i64)
         define i64 @body(i64 %n) {{
           %zero = icmp eq i64 %n, 0  br i1 %zero, label %base, label %step
           base: ret i64 {base}
           step: %m = sub i64 %n, 1  %r = call i64 @{other}(i64 %m)  ret i64 %r
         }}\n"
    )
}

fn step(jit: &Jit, other: &str, base: i64) -> Function<Predicate> {
    jit.add_ir("step", step_ir(other, base)).unwrap().function("body").unwrap()
}

fn ask(function: &Function<Predicate>, n: i64) -> i64 {
    // SAFETY: it is the tests' own IR, and every function that it calls has a body.
    unsafe { function.call(n) }
}

fn even_and_odd(jit: &Jit, [even_name, odd_name]: [&str; 2]) -> [Replaceable<Predicate>; 2] {
    let [even, odd] = [even_name, odd_name].map(|name| jit.declare_replaceable(name).unwrap());
    drop((even.replace(step(jit, odd_name, 1)), odd.replace(step(jit, even_name, 0))));
    [even, odd]
}

#[test]
fn functions_that_call_each_other_unload_with_their_last_outside_user() {
    for jit in eager_and_lazy(quick()) {
        for last in 0..4 {
            let [even, odd] = even_and_odd(&jit, ["even", "odd"]);
            let outside = step(&jit, "odd", 0);
            let body = jit.symbol_at(jit.address("body").unwrap()).unwrap();
            let (raw, mut users) = (even.function().as_raw(), Vec::<Box<dyn Send>>::new());
            users.extend([
                Box::new(even) as Box<dyn Send>,
                Box::new(odd.function()),
                Box::new(outside),
                Box::new(body),
            ]);
            let kept = users.swap_remove(last);
            drop((users, odd));
            // SAFETY: `kept` reaches the whole cycle.
            assert_eq!(unsafe { [raw(10), raw(11)] }, [1, 0]);
            assert!(message(jit.declare_replaceable::<Predicate>("even")).contains("defined already"));
            drop(kept);
            assert_eq!(jit.stats().modules, 0, "with user {last} going last");
        }
    }
}

#[test]
fn a_function_that_calls_itself_unloads_with_its_unfreed_bodies() {
    for jit in eager_and_lazy(quick()) {
        for _ in 0..2 {
            let me = jit.declare_replaceable::<Predicate>("me").unwrap();
            for base in 1..=3 {
                drop(me.replace(step(&jit, "me", base)));
                assert_eq!(ask(&me.function(), 4), base);
            }
            assert_eq!(jit.stats().modules, 4);
            drop(me);
            assert_eq!(jit.stats().modules, 0);
        }
    }
}

#[test]
fn freeing_a_body_unloads_a_cycle_that_only_it_reached() {
    let jit = quick().build().unwrap();
    let (cycle, outer) = (even_and_odd(&jit, ["even", "odd"]), jit.declare_replaceable("outer").unwrap());
    drop((outer.replace(step(&jit, "even", 0)), cycle));
    let old = outer.replace(step(&jit, "outer", 3));
    assert_eq!(jit.stats().modules, 7);
    // SAFETY: no call is under way.
    unsafe { old.free() };
    assert_eq!((jit.stats().modules, ask(&outer.function(), 2)), (2, 3));
}

#[test]
fn a_cycles_destructors_all_run_while_it_can_still_be_called() {
    let (jit, seen) = (quick().build().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&seen);
    jit.define_closure("note", move |n: i64| log.lock().unwrap().push(n)).unwrap();
    let slots = ["even", "odd"].map(|name| jit.declare_replaceable::<Predicate>(name).unwrap());
    for (slot, (other, base)) in slots.iter().zip([("odd", 1), ("even", 0)]) {
        let destructor = "declare void @note(i64)
            @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @end, ptr null }]
            define internal void @end() { %r = call i64 @body(i64 6)  call void @note(i64 %r)  ret void }";
        let module = jit.add_ir("body", step_ir(other, base) + destructor).unwrap();
        start(&module);
        drop(slot.replace(module.function("body").unwrap()));
    }
    drop(slots);
    assert_eq!((jit.stats().modules, &*seen.lock().unwrap()), (0, &vec![0, 1]));
}

#[test]
fn threads_that_drop_and_import_a_cycle_at_once_neither_leak_it_nor_call_freed_code() {
    let jit = quick().build().unwrap();
    let object = jit.compiler().object(orcjit::Input::ir("user", &step_ir("odd", 0))).unwrap();
    for _ in 0..scaled(60) {
        let [even, odd] = even_and_odd(&jit, ["even", "odd"]);
        thread::scope(|scope| {
            scope.spawn(|| drop(even));
            scope.spawn(|| drop(odd));
            while let Ok(user) = jit.add_object("user", &object) {
                assert_eq!(ask(&user.function("body").unwrap(), 8), 1);
            }
        });
        assert_eq!(jit.stats().modules, 0);
    }
}

#[test]
fn a_cycle_unloads_at_once_while_another_thread_is_unloading_one() {
    let (jit, other) = (quick().build().unwrap(), quick().build().unwrap());
    let (others_cycle, left) =
        (Mutex::new(Some(even_and_odd(&other, ["even", "odd"]))), Arc::new(Mutex::new(None)));
    let seen = Arc::clone(&left);
    let meanwhile = move || {
        let unload = || (drop(others_cycle.lock().unwrap().take()), other.stats().modules).1;
        *seen.lock().unwrap() = thread::scope(|scope| scope.spawn(unload).join().ok());
    };
    jit.define_closure("meanwhile", meanwhile).unwrap();
    let destructor = "declare void @meanwhile()
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @meanwhile, ptr null }]";
    let me = jit.declare_replaceable::<Predicate>("me").unwrap();
    let module = jit.add_ir("body", step_ir("me", 0) + destructor).unwrap();
    start(&module);
    drop((me.replace(module.function("body").unwrap()), module, me));
    assert_eq!((*left.lock().unwrap(), jit.stats().modules), (Some(0), 0));
}

#[test]
fn a_call_before_there_is_a_body_aborts_with_the_name() {
    fails_in_child("no body", &["`not \\\"yet\\\"` was called"], || {
        let jit = quick().build().unwrap();
        let _declared = jit.declare_replaceable::<unsafe extern "C" fn() -> i64>("not \"yet\"").unwrap();
        call(&jit.add_ir("caller", forward("f", r#""not \22yet\22""#)).unwrap(), "f");
    });
}
