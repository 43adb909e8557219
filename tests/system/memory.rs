//! What a long-lived process keeps. Each test has a process of its own to measure.

use orcjit::inkwell::OptimizationLevel;

use crate::Test;
use crate::needs::NATIVE;
use crate::support::modules::{call, forward, quick, refused, three_lanes};
use crate::support::peers::Lljit;
use crate::support::usage::{mappings, resident};
use crate::support::{fails_in_child, passes_in_child, restrict};

pub const TESTS: &[Test] = &[
    test!(live_modules_share_kernel_mappings, NATIVE),
    test!(cycles_with_fresh_names_and_failed_links_keep_nothing, NATIVE),
    test!(jits_keep_nothing, NATIVE),
    test!(thread_locals_and_exit_handlers_keep_nothing, NATIVE),
    test!(pages_cost_memory_only_between_use_and_unload, NATIVE),
    test!(running_out_of_memory_for_an_object_is_an_error, NATIVE),
];

#[track_caller]
fn assert_flat(cycles: usize, mut cycle: impl FnMut(usize)) {
    (0..cycles / 2).for_each(&mut cycle);
    let before = (mappings(), resident());
    (cycles / 2..cycles).for_each(cycle);
    assert!(mappings() <= before.0 + 2, "mappings grew from {} to {}", before.0, mappings());
    assert!(resident() < before.1 + (256 << 10), "resident memory grew by {}", resident() - before.1);
}

fn live_modules_share_kernel_mappings() {
    let check = |before: usize| assert!(mappings() < before + 20, "{} mappings more", mappings() - before);
    passes_in_child("orcjit", || {
        let (jit, before) = (quick().build().unwrap(), mappings());
        let mut modules: Vec<_> =
            (0..2000).map(|number| jit.add_ir("m", three_lanes(&format!("f{number}"))).unwrap()).collect();
        check(before);
        modules = modules.into_iter().step_by(2).collect();
        check(before);
        assert_eq!(call(&modules[1], "f2"), 1);
    });
    fails_in_child("stock LLJIT", &["mappings more"], || {
        let (jit, before) = (Lljit::new(OptimizationLevel::None), mappings());
        (0..100)
            .map(|number| format!("f{number}"))
            .for_each(|name| assert!(jit.add_ir(&three_lanes(&name), &name).is_ok()));
        check(before);
    });
}

fn cycles_with_fresh_names_and_failed_links_keep_nothing() {
    passes_in_child("orcjit", || {
        let jit = quick().build().unwrap();
        assert_flat(8000, |number| {
            let name = format!("a_name_that_is_long_enough_to_be_missed_if_it_were_kept_{number}");
            match number % 10 {
                0 => assert!(jit.add_ir("m", forward("f", &name)).is_err()),
                // This fails after it has been given a range.
                5 => assert!(
                    jit.add_ir(
                        "m",
                        three_lanes(&name)
                            + "@short = global i32 ptrtoint (ptr @malloc to i32)  declare ptr @malloc(i64)"
                    )
                    .is_err()
                ),
                _ => assert_eq!(call(&jit.add_ir("m", three_lanes(&name)).unwrap(), &name), 1),
            }
        });
        let stats = jit.stats();
        assert_eq!((stats.modules, stats.committed, stats.used), (0, 0, 0));
    });
}

fn jits_keep_nothing() {
    passes_in_child("orcjit", || {
        assert_flat(600, |_| {
            assert_eq!(call(&quick().build().unwrap().add_ir("m", three_lanes("f")).unwrap(), "f"), 1)
        })
    });
}

fn thread_locals_and_exit_handlers_keep_nothing() {
    let ir = "@big = thread_local global [500 x i64] zeroinitializer
        declare i32 @atexit(ptr)
        define i64 @f() { %old = atomicrmw add ptr @big, i64 1 monotonic  call i32 @atexit(ptr @nothing)  ret i64 %old }
        define void @nothing() { ret void }";
    passes_in_child("modules", || {
        let jit = quick().build().unwrap();
        // More than the 1,024 keys that a process can have.
        assert_flat(2500, |_| assert_eq!(call(&jit.add_ir("m", ir).unwrap(), "f"), 0));
    });
    passes_in_child("threads", || {
        let ir = ir.replace("call i32 @atexit(ptr @nothing)", "");
        let module = quick().build().unwrap().add_ir("m", ir).unwrap();
        assert_flat(1000, |_| {
            let module = module.clone();
            assert_eq!(std::thread::spawn(move || call(&module, "f")).join().unwrap(), 0);
        });
    });
}

fn pages_cost_memory_only_between_use_and_unload() {
    const SIZE: usize = 32 << 20;
    passes_in_child("orcjit", || {
        let jit = quick().build().unwrap();
        let add = || jit.add_ir("m", format!("@big = global [{SIZE} x i8] zeroinitializer")).unwrap();
        let (module, before) = (add(), resident());
        let (big, stats) = (module.address("big").unwrap() as *mut u8, jit.stats());
        assert!(stats.used == SIZE && stats.committed == SIZE && stats.reserved > SIZE, "{stats:?}");
        // SAFETY: the global has `SIZE` bytes, and its module is loaded.
        unsafe { big.write_bytes(1, SIZE) };
        assert!(resident() > before + SIZE * 9 / 10);
        drop(module);
        assert!(resident() < before + SIZE / 4);
        let again = add();
        // SAFETY: as above.
        assert_eq!((again.address("big").unwrap(), unsafe { big.read() }), (big as usize, 0));
    });
}

fn running_out_of_memory_for_an_object_is_an_error() {
    // In the first, LLVM's buffer cannot grow. In the second it can, and there is no room for a copy.
    for size in [1_400_000_000, 1_000_000_000] {
        passes_in_child(&size.to_string(), || {
            restrict(libc::RLIMIT_AS, 2 << 30);
            let ir = format!("@g = constant [{size} x i8] zeroinitializer");
            refused(&orcjit::Jit::new().unwrap(), ir, &["out of memory"]);
        });
    }
}
