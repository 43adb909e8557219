//! AArch64. What is emitted for it is tested anywhere; what runs, on it or under `scripts/aarch64`.
#![cfg(any(unix, target_arch = "aarch64"))]

mod support;
#[path = "../src/command/selftest/x18.rs"]
#[allow(dead_code, reason = "only AArch64 runs the layer")]
mod x18;

#[cfg(feature = "cli")]
mod emitted {
    use super::*;

    fn emit(ir: &str, options: &[&str]) -> String {
        support::stdout(support::with_input(support::orcjit().args(["emit", "-", "--asm"]).args(options), ir))
    }

    #[test]
    fn no_triple_or_feature_brings_x18_back_on_apple_or_windows() {
        let ir = format!("target triple = \"aarch64-unknown-linux-gnu\"\n{}", x18::ir());
        assert!(x18::names_x18(&emit(&ir, &["--target", "aarch64-linux-gnu"])), "the control should use x18");
        for target in ["arm64-apple-macosx", "aarch64-pc-windows-msvc"] {
            for level in ["-O0", "-O2"] {
                let assembly = emit(&ir, &["--target", target, level, "--features", "-reserve-x18"]);
                assert!(assembly.contains("x17") && !x18::names_x18(&assembly), "{target}:\n{assembly}");
            }
        }
    }

    #[test]
    fn an_m1_gets_half_arithmetic() {
        let multiplies_halves = |options: &[&str]| {
            emit(&x18::ir(), options).lines().any(|line| line.contains("fmul") && line.contains(".8h"))
        };
        assert!(multiplies_halves(&["--target", "arm64-apple-macosx"]));
        assert!(multiplies_halves(&["--target", "aarch64-linux-gnu", "--cpu", "apple-m1"]));
        assert!(!multiplies_halves(&["--target", "aarch64-linux-gnu", "--cpu", "cortex-a72"]));
    }
}

#[cfg(target_arch = "aarch64")]
mod running {
    use std::arch::is_aarch64_feature_detected as detected;

    use orcjit::{Input, Jit};

    use super::*;

    #[test]
    fn the_layer_is_right_while_x18_is_overwritten() {
        support::passes_in_child("orcjit", || drop(x18::run(Jit::builder()).unwrap()));
        #[cfg(target_os = "linux")]
        support::fails_in_child("stock LLJIT", &["SIGSEGV", "corrupted"], || {
            let jit = support::peers::Lljit::new(orcjit::inkwell::OptimizationLevel::Default);
            x18::exercise(jit.add_ir(&x18::ir(), "linear").unwrap().0).unwrap();
        });
    }

    #[test]
    fn code_uses_an_extension_exactly_when_the_os_reports_it() {
        let ir = "define i64 @f(ptr %half, ptr %count, ptr %wide) {
              %x = load half, ptr %half  %y = fadd half %x, %x  store half %y, ptr %half
              %w = load atomic i128, ptr %wide monotonic, align 16  %low = trunc i128 %w to i64
              %old = atomicrmw add ptr %count, i64 %low seq_cst
              ret i64 %old
            }";
        for cpu in ["host", "neoverse-v2"] {
            let jit = Jit::builder().cpu(cpu).build().unwrap();
            let assembly = jit.compiler().assembly(Input::ir("f", ir)).unwrap();
            assert_eq!(assembly.contains("fadd\th"), detected!("fp16"), "{assembly}");
            assert_eq!(assembly.contains("ldaddal"), detected!("lse"), "{assembly}");
            let module = jit.add_ir("f", ir).unwrap();
            let f =
                module.function::<unsafe extern "C" fn(*mut u16, *mut u64, *mut u128) -> u64>("f").unwrap();
            let (mut half, mut count) = (0x3c00, 40);
            // SAFETY: each pointer is to the type that the IR uses.
            assert_eq!((unsafe { f.call(&mut half, &mut count, &mut 2) }, half, count), (40, 0x4000, 42));
        }
    }

    #[test]
    fn scalable_vectors_run_with_sve_and_are_an_error_without() {
        let ir = "define i64 @f(ptr %p) {
              %v = load <vscale x 2 x i64>, ptr %p, align 8
              %sum = call i64 @llvm.vector.reduce.add.nxv2i64(<vscale x 2 x i64> %v)
              %scale = call i64 @llvm.vscale.i64()  %each = udiv i64 %sum, %scale
              ret i64 %each
            }";
        let f = Jit::new()
            .unwrap()
            .add_ir("f", ir)
            .and_then(|m| m.function::<unsafe extern "C" fn(*const u64) -> u64>("f"));
        assert_eq!(f.is_ok(), detected!("sve"), "{f:?}");
        assert_eq!(Jit::builder().features("+sve").build().is_ok(), detected!("sve"));
        if let Ok(f) = f {
            // SAFETY: no vector is longer than 256 bytes.
            assert_eq!(unsafe { f.call([21; 32].as_ptr()) }, 42);
        }
    }

    #[test]
    fn neon_intrinsics_run_though_their_function_names_a_newer_cpu() {
        let ir = "define i32 @f(ptr %p) \"target-cpu\"=\"neoverse-v2\" {
              %v = load <16 x i8>, ptr %p, align 1
              %sum = call i32 @llvm.aarch64.neon.uaddlv.i32.v16i8(<16 x i8> %v)
              ret i32 %sum
            }";
        let module = Jit::new().unwrap().add_ir("f", ir).unwrap();
        let f = module.function::<unsafe extern "C" fn(*const u8) -> u32>("f").unwrap();
        // SAFETY: the function reads 16 bytes.
        assert_eq!(unsafe { f.call([200; 16].as_ptr()) }, 3200);
    }

    #[test]
    fn where_x18_is_reserved_code_that_writes_it_is_refused() {
        let ir = "define void @thief() { call void asm sideeffect \"mov x18, x0\", \"\"()  ret void }";
        let jit = Jit::builder().reserve_x18(true).build().unwrap();
        let object = jit.compiler().object(Input::ir("thief", ir)).unwrap();
        for outcome in [jit.add_ir("thief.ll", ir), jit.add_object("thief.o", &object)] {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains("`thief`") && error.contains("x18"), "{error}");
        }
        assert_eq!(Jit::new().unwrap().add_object("thief.o", &object).is_ok(), cfg!(target_os = "linux"));
    }

    #[test]
    fn another_thread_runs_each_new_module_at_a_reused_address() {
        use std::sync::atomic::AtomicUsize;
        use std::sync::atomic::Ordering::{Acquire, Release};

        // The runner spins, so that no system call synchronises it by luck.
        let (jit, rounds) = (Jit::new().unwrap(), support::scaled(500));
        let (address, result) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let take =
            |slot: &AtomicUsize| std::iter::repeat_with(|| slot.swap(0, Acquire)).find(|&value| value != 0);
        let results: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..rounds {
                    // SAFETY: the module stays loaded until the result is taken.
                    let f = unsafe {
                        std::mem::transmute::<usize, extern "C" fn() -> usize>(take(&address).unwrap())
                    };
                    result.store(f(), Release);
                }
            });
            let round = |number| {
                let module = jit.add_ir("f", format!("define i64 @f() {{ ret i64 {number} }}")).unwrap();
                address.store(module.address("f").unwrap(), Release);
                take(&result).unwrap()
            };
            (1..=rounds).map(round).collect()
        });
        assert_eq!(results, Vec::from_iter(1..=rounds));
    }
}

#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
mod linux {
    use std::arch::is_aarch64_feature_detected as detected;
    use std::process::Command;
    use std::{env, ptr};

    use orcjit::inkwell::context::Context;
    use orcjit::{Input, Jit};

    use super::support::space::{GIB, Taken};
    use super::support::{self, fails_in_child, passes_in_child, peers};

    /// Links IR, keeps it loaded, and gives the address of the named function.
    type Add<'a> = &'a mut dyn FnMut(&str, &str) -> usize;

    fn with_orcjit(jit: Jit, scenario: fn(Add<'_>)) {
        let mut modules = Vec::new();
        scenario(&mut |ir, name| {
            modules.push(jit.add_ir(name, ir).unwrap());
            modules[modules.len() - 1].address(name).unwrap()
        });
    }

    fn with_mcjit(scenario: fn(Add<'_>)) {
        let context = Context::create();
        let engine = peers::mcjit(&context, "");
        scenario(&mut |ir, name| {
            engine.add_module(&peers::parse(&context, ir)).unwrap();
            engine.get_function_address(name).unwrap()
        });
    }

    /// A function that adds up its module's global `loads` times. Gives its address.
    fn compile_and_call(add: Add<'_>, round: u64, loads: u64) -> usize {
        let step =
            |n| format!("%v{n} = load volatile i64, ptr @g{round}  %s{} = add i64 %s{n}, %v{n}\n", n + 1);
        let body: String = (0..loads).map(step).collect();
        let ir = format!(
            "@g{round} = global i64 {round}  define i64 @f{round}() {{ %s0 = add i64 0, 0\n{body} ret i64 %s{loads} }}"
        );
        let address = add(&ir, &format!("f{round}"));
        // SAFETY: the function is loaded, and has this type.
        let result = unsafe { std::mem::transmute::<usize, extern "C" fn() -> u64>(address) }();
        assert_eq!(result, round * loads, "miscomputed");
        address
    }

    /// An LLVM with assertions aborts, and one without wraps the distance.
    const OVERFLOW_SYMPTOMS: &[&str] = &["SIGSEGV", "SIGABRT", "miscomputed"];

    #[test]
    fn two_hundred_modules_are_right_with_address_space_taken_between_them() {
        fn scenario(add: Add<'_>) {
            let (mut taken, mut centre) = (None, 0);
            for round in 1..=200 {
                // Every free page within 4 GiB of the last module stays taken.
                let address = compile_and_call(add, round, 1);
                if address.abs_diff(centre) > GIB / 2 {
                    drop(taken.take());
                    (taken, centre) = (Some(Taken::around(address, 5 * GIB)), address);
                }
            }
        }
        passes_in_child("orcjit", || {
            with_orcjit(Jit::builder().slab_size(64 << 10).build().unwrap(), scenario)
        });
        fails_in_child("MCJIT", OVERFLOW_SYMPTOMS, || with_mcjit(scenario));
    }

    /// As in Numba's report. The limit is also the size of each new thread's stack.
    #[test]
    fn ever_larger_functions_are_right_under_a_stack_limit_of_1_gib() {
        fn scenario(add: Add<'_>) {
            extern "C" fn idle(_: *mut libc::c_void) -> *mut libc::c_void {
                ptr::null_mut()
            }
            let mut gaps = None;
            for round in 1..=8 {
                let address = compile_and_call(add, round, 8 << round);
                // Linux would put all later code in the gaps between libraries and malloc's arenas.
                // With those full, as in a large process, it goes beyond the new stacks.
                gaps.get_or_insert_with(|| Taken::around(address, 3 * GIB));
                for _ in 0..2 {
                    // SAFETY: the thread does nothing. It is never joined, so its stack stays.
                    assert_eq!(
                        unsafe { libc::pthread_create(&mut 0, ptr::null(), idle, ptr::null_mut()) },
                        0
                    );
                }
            }
        }
        const LIMITED: &str = "ORCJIT_TEST_STACK_IS_LIMITED";
        if env::var_os(LIMITED).is_none() {
            // qemu ignores a guest's `setrlimit` for the stack, so a shell sets it.
            let again = support::command(env::current_exe().unwrap());
            let mut shell = Command::new("sh");
            shell.args(["-c", "ulimit -s 1048576 && exec \"$@\"", "sh"]).env(LIMITED, "1");
            shell.arg(again.get_program()).args(again.get_args()).arg("under_a_stack_limit_of_1_gib");
            assert!(support::stdout(shell.output().unwrap()).contains("1 passed"));
            return;
        }
        passes_in_child("orcjit", || with_orcjit(Jit::new().unwrap(), scenario));
        fails_in_child("MCJIT", OVERFLOW_SYMPTOMS, || with_mcjit(scenario));
    }

    #[test]
    fn outline_atomics_probe_for_lse_and_work_at_any_distance() {
        fn ir(operation: &str) -> String {
            format!(
                "@x = global i64 40
                 define i64 @f() \"target-features\"=\"+outline-atomics,-lse\" {{
                   atomicrmw {operation} ptr @x, i64 2 seq_cst  %r = load volatile i64, ptr @x  ret i64 %r }}"
            )
        }
        passes_in_child("orcjit", || {
            let jit = Jit::builder().slab_size(1).build().unwrap();
            let mut taken = Vec::new();
            for (operation, expected) in [("add", 42), ("xor", 42), ("xchg", 2)] {
                assert!(
                    jit.compiler()
                        .assembly(Input::ir("f", &ir(operation)))
                        .unwrap()
                        .contains("bl\t__aarch64_")
                );
                let module = jit.add_ir("f", ir(operation)).unwrap();
                // SAFETY: the function only changes its own global.
                assert_eq!(
                    unsafe { module.function::<unsafe extern "C" fn() -> i64>("f").unwrap().call() },
                    expected
                );
                taken.push(Taken::around(module.address("f").unwrap(), 5 * GIB));
            }
            let probe = "@__aarch64_have_lse_atomics = external hidden global i8
                define i8 @f() { %x = load i8, ptr @__aarch64_have_lse_atomics  ret i8 %x }";
            let probe =
                jit.add_ir("f", probe).unwrap().function::<unsafe extern "C" fn() -> u8>("f").unwrap();
            // SAFETY: the function only reads the flag.
            assert_eq!(unsafe { probe.call() } != 0, detected!("lse"));
        });
        fails_in_child("stock LLJIT", &["__aarch64_ldadd8_acq_rel"], || {
            peers::Lljit::new(orcjit::inkwell::OptimizationLevel::None).add_ir(&ir("add"), "f").unwrap();
        });
    }

    #[test]
    fn where_x18_is_reserved_a_builtin_runs_without_it_or_is_refused_by_name() {
        let ir = "define void @f(ptr %p) { %x = load fp128, ptr %p  %y = fadd fp128 %x, %x  store fp128 %y, ptr %p  ret void }";
        let jit = Jit::builder().reserve_x18(true).build().unwrap();
        // Which of compiler-rt's helpers use x18 depends on how it was built. Debian's sum does.
        match jit.add_ir("f", ir) {
            Ok(module) => {
                assert!(!support::is_emulated(), "the lane's compiler-rt is Debian's");
                // These are the bits of 1.0, and then of 2.0.
                let mut number = 0x3fff_u128 << 112;
                // SAFETY: the function reads and writes the 16 bytes that it is given.
                unsafe { module.function::<unsafe extern "C" fn(*mut u128)>("f").unwrap().call(&mut number) };
                assert_eq!(number, 0x4000 << 112);
            }
            Err(error) => {
                let error = error.to_string();
                assert!(
                    ["__addtf3", "x18", "ORCJIT_BUILTINS"].iter().all(|word| error.contains(word)),
                    "{error}"
                );
            }
        }
        assert!(Jit::new().unwrap().add_ir("f", ir).is_ok());
    }

    #[test]
    #[cfg(feature = "cli")]
    fn function_multiversioning_picks_by_the_cpu() {
        let source = r#"
            int printf(const char *, ...);
            __attribute__((target_version("sve"))) int level(void) { return 2; }
            __attribute__((target_version("lse"))) int level(void) { return 1; }
            __attribute__((target_version("default"))) int level(void) { return 0; }
            int main(void) { printf("%d", level()); }"#;
        let expected = if detected!("sve") { 2 } else { u8::from(detected!("lse")) };
        for output in ["-emit-llvm", "-fPIC"] {
            let input = support::clang(&["-xc", "-c", "-O1", "--rtlib=compiler-rt", output], source);
            let printed = support::stdout(support::with_input(support::orcjit().args(["run", "-"]), input));
            assert_eq!(printed, expected.to_string());
        }
    }
}
