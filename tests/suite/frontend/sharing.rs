//! Weak definitions that give way to those that the JIT has already.

use orcjit::{Input, Jit};

use super::eager_and_lazy;
use crate::support::passes_in_child;
use crate::support::space::Taken;
use crate::{call, constant};

fn counter(linkage: &str, value: i64) -> String {
    format!(
        "@slot = {linkage} global i64 0
         @own = weak hidden global i64 0
         define weak i64 @value() {{ ret i64 {value} }}
         define i64 @value_address() {{ ret i64 ptrtoint (ptr @value to i64) }}
         define i64 @next() {{
           %n = atomicrmw add ptr @slot, i64 1 monotonic  %v = call i64 @value()  %r = add i64 %n, %v  ret i64 %r
         }}"
    )
}

#[test]
fn weak_definitions_are_shared_only_on_request() {
    for (share, linkage) in [(false, "weak"), (true, "weak"), (true, "linkonce_odr"), (true, "common")] {
        for jit in eager_and_lazy(Jit::builder().share_weak(share)) {
            let [first, second] =
                [10, 20].map(|value| jit.add_ir("counter", counter(linkage, value)).unwrap());
            assert_eq!(
                [call(&first, "next"), call(&second, "next")],
                [10, if share { 11 } else { 20 }],
                "{linkage}"
            );
            let is_same = |name| first.address(name).unwrap() == second.address(name).unwrap();
            assert_eq!(["slot", "value", "own", "next"].map(is_same), [share, share, false, false]);
            drop(first);
            assert_eq!((jit.stats().modules, call(&second, "value")), if share { (2, 10) } else { (1, 20) });
        }
    }
}

#[test]
fn a_weak_definition_gives_way_at_any_distance() {
    // Other tests would free addresses nearby.
    passes_in_child("far apart", || {
        eager_and_lazy(Jit::builder().share_weak(true).slab_size(1)).iter().for_each(share_far_apart)
    });
}

fn share_far_apart(jit: &Jit) {
    let first = jit.add_ir("first", counter("weak", 10)).unwrap();
    let value = first.address("value").unwrap();
    assert_eq!(call(&first, "next"), 10);
    let _taken = [value, first.address("slot").unwrap()].map(|address| Taken::around(address, 3 << 30));
    let second = jit.add_ir("second", counter("weak", 20)).unwrap();
    assert!(second.address("next").unwrap().abs_diff(value) > 1 << 31);
    assert_eq!([call(&second, "next"), call(&second, "value_address")], [11, value as i64]);
}

#[test]
fn a_hosts_definition_wins_over_each_input_of_a_module() {
    let jit = Jit::builder().share_weak(true).build().unwrap();
    jit.define_closure("value", || 30i64).unwrap();
    let other = constant("value", 1).replace("define", "define weak")
        + "define i64 @g() { %r = call i64 @value()  ret i64 %r }";
    let module = jit.add_all([Input::ir("a", &counter("weak", 10)), Input::ir("b", &other)]).unwrap();
    assert_eq!(["next", "g", "value"].map(|name| call(&module, name)), [30; 3]);
}
