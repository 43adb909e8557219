//! Chains of modules that are far longer than a small stack is deep.

use std::thread;

use orcjit::inkwell::OptimizationLevel;
use orcjit::{Jit, JitBuilder};

use crate::support::{fails_in_child, passes_in_child, scaled};
use crate::{call, constant, forward, start};

type Body = unsafe extern "C" fn() -> i64;

/// Each link would take well over 64 bytes of stack, were it a level of recursion.
const LINKS: usize = 2500;

fn on_small_stack(scenario: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(128 << 10).spawn(scenario).unwrap().join().unwrap();
}

/// IR for `f{number}`, whose call of the one before it takes no stack.
fn link(number: usize) -> String {
    forward(&format!("f{number}"), &format!("f{}", number - 1)).replace("call", "musttail call")
}

fn chain_of_modules(builder: JitBuilder) {
    let jit = builder.opt_level(OptimizationLevel::None).build().unwrap();
    let mut last = jit.add_ir("first", constant("f0", 7)).unwrap();
    for number in 1..=scaled(LINKS) {
        last = jit.add_ir("next", link(number)).unwrap();
    }
    start(&last);
    assert_eq!(call(&last, &format!("f{}", scaled(LINKS))), 7);
    drop(last);
    assert_eq!(jit.stats().modules, 0);
}

#[test]
fn a_chain_of_eager_or_lazy_modules_is_looked_up_started_and_dropped() {
    passes_in_child("eager", || on_small_stack(|| chain_of_modules(Jit::builder())));
    passes_in_child("lazy", || on_small_stack(|| chain_of_modules(Jit::builder().lazy(true))));
    fails_in_child("a chain that is dropped by recursion", &["overflow", "SIGSEGV"], || {
        on_small_stack(|| {
            struct Link(#[allow(dead_code, reason = "it is only dropped")] Vec<std::sync::Arc<Link>>);
            // Windows rounds a thread's stack up to a megabyte.
            let count = if cfg!(windows) { 20 * LINKS } else { LINKS };
            drop((0..count).fold(Link(Vec::new()), |last, _| Link(vec![last.into()])));
        })
    });
}

#[test]
fn a_chain_of_replaceable_functions_is_dropped() {
    passes_in_child("orcjit", || {
        on_small_stack(|| {
            let jit = Jit::builder().opt_level(OptimizationLevel::None).build().unwrap();
            let define = |number: usize, ir: String| {
                let name = format!("f{number}");
                let body = jit.add_ir("body", ir).unwrap().function::<Body>(&name).unwrap();
                jit.define_replaceable(&name, body).unwrap()
            };
            let mut last = define(0, constant("f0", 7));
            for number in 1..=scaled(LINKS / 2) {
                last = define(number, link(number));
            }
            assert_eq!(jit.stats().modules, 2 * (scaled(LINKS / 2) + 1));
            drop(last);
            assert_eq!(jit.stats().modules, 0);
        })
    });
}
