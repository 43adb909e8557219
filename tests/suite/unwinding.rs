//! The system's unwinder and JIT'd frames.

use orcjit::Jit;

use crate::support::{passes_in_child, scaled, unwinding};

#[test]
fn panics_cross_frames_while_other_threads_load_and_unload() {
    passes_in_child("one slab", || drop(unwinding::run(Jit::builder(), scaled(1000)).unwrap()));
    passes_in_child("a slab each", || {
        drop(unwinding::run(Jit::builder().slab_size(1), scaled(400)).unwrap())
    });
}

#[cfg(unix)]
mod dwarf {
    use std::ffi::c_void;

    use super::*;

    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, &mut usize) -> i32, frames: &mut usize)
        -> i32;
        safe fn _Unwind_Find_FDE(pc: usize, bases: &mut [usize; 3]) -> usize;
    }

    /// How many frames the stack has, by two ways of walking it.
    extern "C-unwind" fn depth(_: u64) -> u64 {
        extern "C" fn visit(_: *mut c_void, frames: &mut usize) -> i32 {
            *frames += 1;
            0
        }
        let (mut frames, mut buffer) = (0, [std::ptr::null_mut(); 200]);
        // SAFETY: `visit` takes `frames`, and the buffer has room for the count.
        let count = unsafe {
            _Unwind_Backtrace(visit, &mut frames);
            libc::backtrace(buffer.as_mut_ptr(), 200)
        };
        frames.min(count as usize) as u64
    }

    const NOUNWIND: &str = "define i64 @f(ptr %callback) nounwind { %r = call i64 %callback(i64 0)  %s = xor i64 %r, 1  ret i64 %s }";

    #[track_caller]
    fn check_backtrace(address: usize) {
        // SAFETY: the callers pass the address of `NOUNWIND`, which is loaded.
        let through =
            unsafe { std::mem::transmute::<usize, extern "C" fn(unwinding::Callback) -> u64>(address) }(
                depth,
            ) ^ 1;
        assert_eq!(through, depth(0) + 1, "the backtrace was cut");
    }

    #[test]
    fn backtraces_cross_nounwind_frames() {
        passes_in_child("orcjit", || {
            check_backtrace(
                Jit::new()
                    .unwrap()
                    .add_ir("m", NOUNWIND)
                    .map(Box::new)
                    .map(Box::leak)
                    .unwrap()
                    .address("f")
                    .unwrap(),
            )
        });
        #[cfg(target_os = "linux")]
        crate::support::fails_in_child("stock LLJIT", &["the backtrace was cut"], || {
            let jit = crate::support::peers::Lljit::new(orcjit::inkwell::OptimizationLevel::None);
            check_backtrace(jit.add_ir(NOUNWIND, "f").unwrap().0);
        });
    }

    #[test]
    fn the_unwinder_sees_every_function_of_any_shape_of_module() {
        let tiny = |count| {
            (0..count).map(|n| format!("define void @f{n}() minsize optsize {{ ret void }}\n")).collect()
        };
        let shapes: [(usize, String); 4] = [
            (3000, tiny(3000)),
            (16, tiny(16)),
            (1, tiny(1) + "@aligned = global i8 1, align 4194304"),
            (300, tiny(300) + "@large = global [80000000 x i8] zeroinitializer"),
        ];
        for slab_size in [64 << 20, 1] {
            let jit = Jit::builder().passes("").slab_size(slab_size).build().unwrap();
            let modules: Vec<_> =
                shapes.iter().map(|(count, ir)| (*count, jit.add_ir("m", ir).unwrap())).collect();
            for (count, module) in &modules {
                for start in (0..*count).map(|n| module.address(&format!("f{n}")).unwrap()) {
                    let mut bases = [0; 3];
                    assert!(
                        _Unwind_Find_FDE(start, &mut bases) != 0 && bases[2] == start,
                        "{count} functions"
                    );
                }
            }
        }
    }

    #[test]
    fn the_unwinder_sees_a_module_exactly_while_it_is_loaded() {
        passes_in_child("orcjit", || {
            let jit = Jit::new().unwrap();
            let mut modules: Vec<_> = (0..40).map(|_| jit.add_ir("m", NOUNWIND).ok()).collect();
            let addresses: Vec<_> =
                modules.iter().flatten().map(|module| module.address("f").unwrap()).collect();
            let mut order: Vec<usize> = (0..modules.len()).collect();
            fastrand::Rng::with_seed(1).shuffle(&mut order);
            for index in order {
                modules[index] = None;
                let seen: Vec<bool> = addresses
                    .iter()
                    .map(|&address| _Unwind_Find_FDE(address + 1, &mut [0; 3]) != 0)
                    .collect();
                assert_eq!(seen, modules.iter().map(Option::is_some).collect::<Vec<_>>());
            }
        });
    }
}
