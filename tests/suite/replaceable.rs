//! Redefinition while code runs.

use std::sync::RwLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::thread;

use orcjit::inkwell::OptimizationLevel;
use orcjit::{Error, Function, Jit};

use crate::support::{passes_in_child, scaled};
use crate::{call, constant, forward};

type F = unsafe extern "C" fn() -> i64;

fn body(jit: &Jit, value: i64) -> Function<F> {
    jit.add_ir("body", constant("f", value)).unwrap().function("f").unwrap()
}

#[test]
fn callers_keep_the_function_and_its_bodies() {
    let jit = Jit::new().unwrap();
    let f = jit.define_replaceable("f", body(&jit, 1)).unwrap();
    let (handle, caller) = (f.function(), jit.add_ir("caller", forward("g", "f")).unwrap());
    drop(f.replace(body(&jit, 2)));
    assert!(matches!(jit.define_replaceable("f", body(&jit, 3)), Err(Error::Define { .. })));
    drop(f);
    // SAFETY: the bodies only return.
    assert_eq!((unsafe { handle.call() }, call(&caller, "g"), jit.stats().modules), (2, 2, 4));
    drop((handle, caller));
    assert_eq!(jit.stats().modules, 0);
    assert!(jit.define_replaceable("f", body(&jit, 3)).is_ok());
}

#[test]
fn arguments_reach_the_body_unchanged() {
    let jit = Jit::new().unwrap();
    let ir = "define i16 @f(i8 %a, double %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i16 %j) {
        %x = sext i8 %a to i16  %y = fptosi double %b to i16  %s = add i16 %x, %y  %r = add i16 %s, %j  ret i16 %r }";
    let body = jit.add_ir("m", ir).unwrap().function::<unsafe extern "C" fn(
        i8,
        f64,
        i64,
        i64,
        i64,
        i64,
        i64,
        i64,
        i64,
        i16,
    ) -> i16>("f");
    let f = jit.define_replaceable("f", body.unwrap()).unwrap().function();
    // SAFETY: the body only computes.
    assert_eq!(unsafe { f.call(-1, -20.0, 0, 0, 0, 0, 0, 0, 0, -300) }, -321);
}

#[test]
fn four_threads_call_through_10000_redefinitions() {
    passes_in_child("orcjit", || {
        let jit = Jit::builder().opt_level(OptimizationLevel::None).build().unwrap();
        let f = jit.define_replaceable("f", body(&jit, 0)).unwrap();
        let direct = f.function();
        let through_module = jit.add_ir("caller", forward("g", "f")).unwrap().function::<F>("g").unwrap();
        let (calling, newest, done) = (RwLock::new(()), AtomicI64::new(0), AtomicBool::new(false));
        thread::scope(|scope| {
            for handle in [&direct, &direct, &through_module, &through_module] {
                let (calling, newest, done) = (&calling, &newest, &done);
                scope.spawn(move || {
                    while !done.load(SeqCst) {
                        let inside = calling.read().unwrap();
                        let before = newest.load(SeqCst);
                        // SAFETY: the bodies only return, and none is freed while `inside` is held.
                        let result = unsafe { handle.call() };
                        drop(inside);
                        assert!(
                            (before..=newest.load(SeqCst) + 1).contains(&result),
                            "{result} is from no current body"
                        );
                        thread::sleep(std::time::Duration::from_micros(20));
                    }
                });
            }
            let (first, mut most) = (jit.stats(), 0);
            for value in 1..=scaled(10_000) as i64 {
                let old = f.replace(body(&jit, value));
                newest.store(value, SeqCst);
                drop(calling.write());
                // SAFETY: every call that began before the swap has released the lock.
                unsafe { old.free() };
                most = most.max(jit.stats().committed);
            }
            done.store(true, SeqCst);
            assert_eq!((most, jit.stats().modules), (first.committed, first.modules));
        });
    });
}
