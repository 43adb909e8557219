//! Life in a host that exits, forks, changes rounding modes and locks its memory.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, Mutex, OnceLock};
use std::time::Duration;
use std::{fs, process, thread};

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::passes::PassBuilderOptions;
use orcjit::{Error, Input, Jit};

use crate::Test;
use crate::needs::{NATIVE, Need};
use crate::support::fork::forked;
use crate::support::modules::{call, constant};
use crate::support::peers::{self, Lljit};
use crate::support::{self, fails_in_child, in_child, in_child_with, passes_in_child, scaled, usage};

pub const TESTS: &[Test] = &[
    test!(a_process_that_exits_while_threads_compile_keeps_its_status, NATIVE),
    test!(exit_handlers_and_destructors_can_compile),
    test!(a_compile_after_llvm_has_begun_to_shut_down_is_an_error),
    test!(a_library_whose_constructor_forks_loads_beside_a_thread_that_links, NATIVE),
    test!(fork_waits_for_a_lock_of_the_hosts_that_is_held_around_a_compile),
    test!(jitted_code_runs_on_while_fork_waits_for_a_compile, NATIVE),
    test!(a_child_does_not_wait_for_constructors_that_another_thread_was_running),
    test!(the_callers_floating_point_state_does_not_reach_llvm_and_is_kept),
    #[cfg(target_arch = "x86_64")]
    test!(floating_point_traps_do_not_fire_in_llvm, NATIVE),
    test!(under_mlockall_only_what_is_used_is_resident, NATIVE, MLOCK),
];

const MLOCK: Need = Need::Probe("mlock", "the right to lock any amount of memory", || {
    const CAP_IPC_LOCK: u32 = 14;
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let capabilities = status.lines().find_map(|line| line.strip_prefix("CapEff:")).unwrap();
    u64::from_str_radix(capabilities.trim(), 16).unwrap() >> CAP_IPC_LOCK & 1 == 1
});

/// A loop that the vectoriser and the code generator need their function-local statics for.
const SCALE: &str = "define void @f(ptr noalias %p, i64 %n) {
    entry:
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %at = getelementptr float, ptr %p, i64 %i
      %old = load float, ptr %at
      %new = fmul float %old, 1.5
      store float %new, ptr %at
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, %n
      br i1 %more, label %loop, label %done
    done:
      ret void
    }";

fn optimise_with_stock_llvm(context: &Context, ir: &str) -> String {
    let (module, machine) = (peers::parse(context, ir), peers::host_machine(OptimizationLevel::Default));
    module.set_triple(&machine.get_triple());
    module.run_passes("default<O2>", &machine, PassBuilderOptions::create()).unwrap();
    module.print_to_string().to_string()
}

fn compile_with_stock_llvm() {
    let optimised = optimise_with_stock_llvm(&Context::create(), SCALE);
    Lljit::new(OptimizationLevel::Default).add_ir(&optimised, "f").unwrap();
}

/// Makes `free` overwrite memory, so that the use of a destroyed static does not go unnoticed.
fn perturb(child: &mut process::Command) {
    child.env("GLIBC_TUNABLES", "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0");
}

/// Exits from a thread that has never used LLVM, while two others repeat `compile`.
fn exit_while_compiling(round: u64, compile: impl Fn() + Sync) {
    extern "C" fn linger() {
        thread::sleep(Duration::from_millis(30));
    }
    // SAFETY: the handler is a safe function. It runs last, and gives the other threads time to crash.
    unsafe { libc::atexit(linger) };
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                loop {
                    compile()
                }
            });
        }
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(round * round / 4));
            process::exit(7)
        });
    })
}

fn a_process_that_exits_while_threads_compile_keeps_its_status() {
    for round in 0..24 {
        let output = in_child_with(&format!("orcjit {round}"), perturb, || {
            let jit = OnceLock::new();
            exit_while_compiling(round, || {
                let added = jit.get_or_init(Jit::new).as_ref().map(|jit| jit.add_ir("m", SCALE));
                if let Ok(Err(error)) = added
                    && !matches!(error, Error::Unavailable { .. })
                {
                    process::abort()
                }
            })
        });
        output.inspect(|output| assert_eq!(output.status.code(), Some(7), "{output:?}"));
    }
    let mut controls = (20..60).filter_map(|round| {
        in_child_with(&format!("stock {round}"), perturb, || {
            deadline(60);
            exit_while_compiling(round, compile_with_stock_llvm)
        })
    });
    assert!(controls.any(|output| output.status.code() != Some(7)) || support::is_child());
}

fn exit_handlers_and_destructors_can_compile() {
    static JIT: OnceLock<Jit> = OnceLock::new();
    extern "C" fn compile() {
        drop(JIT.get().unwrap().add_ir("m", SCALE).unwrap());
        println!("compiled");
    }
    let compiles_twice = |label, scenario: fn()| {
        let output = in_child_with(label, perturb, || {
            JIT.get_or_init(|| Jit::new().unwrap());
            scenario();
            compile();
        });
        output
            .map(support::stdout)
            .inspect(|printed| assert!(printed.ends_with("compiled\ncompiled\n"), "{printed}"));
    };
    // SAFETY: the handler is a safe function.
    compiles_twice("the host's handler", || assert_eq!(unsafe { libc::atexit(compile) }, 0));
    compiles_twice("a module's destructor", || {
        let ir = "@llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @compile, ptr null}]
            declare void @compile()";
        JIT.get().unwrap().define("compile", compile as extern "C" fn()).unwrap();
        support::modules::start(Box::leak(Box::new(JIT.get().unwrap().add_ir("m", ir).unwrap())));
    });

    extern "C" fn compile_stock() {
        compile_with_stock_llvm()
    }
    let control = in_child_with("stock LLVM", perturb, || {
        // SAFETY: the handler is a safe function.
        unsafe { libc::atexit(compile_stock) };
        compile_stock();
        // LLVM may loop for ever on its freed tables, and not crash.
        deadline(if support::is_emulated() { 60 } else { 10 });
    });
    control.inspect(|output| assert!(!output.status.success(), "{output:?}"));
}

fn a_compile_after_llvm_has_begun_to_shut_down_is_an_error() {
    static JIT: Mutex<Option<(Jit, orcjit::JitModule)>> = Mutex::new(None);
    extern "C" fn late() {
        let (jit, module) = JIT.lock().unwrap().take().unwrap();
        for error in [jit.add_ir("m", SCALE).unwrap_err(), Jit::new().unwrap_err()] {
            assert!(matches!(error, Error::Unavailable { .. }), "{error}");
        }
        println!("refused, and {}", call(&module, "f"));
    }
    let output = in_child("orcjit", || {
        // SAFETY: the handler is a safe function. It is registered before orcjit's, so it runs after that.
        unsafe { libc::atexit(late) };
        let jit = Jit::new().unwrap();
        *JIT.lock().unwrap() = Some((jit.clone(), jit.add_ir("m", constant("f", 7)).unwrap()));
    });
    output
        .map(support::stdout)
        .inspect(|printed| assert!(printed.ends_with("refused, and 7\n"), "{printed}"));
}

/// Ends the process with `SIGALRM` if it is still running after so many seconds.
fn deadline(seconds: u32) {
    // SAFETY: the signal only ends this process, which is the test's own.
    unsafe { libc::alarm(seconds) };
}

fn a_library_whose_constructor_forks_loads_beside_a_thread_that_links() {
    let scenario = |patience, step: Box<dyn Fn() + Send>| {
        let folder = tempfile::tempdir().unwrap();
        let source = "#include <sys/wait.h>\n#include <unistd.h>
            __attribute__((constructor)) static void probe(void) { usleep(2000); int pid = fork(); if (!pid) _exit(0); waitpid(pid, 0, 0); }";
        let library = folder.path().join("forks.so");
        let mut compiler = process::Command::new("cc");
        support::stdout(support::with_input(
            compiler.args(["-xc", "-shared", "-fPIC", "-", "-o"]).arg(&library),
            source,
        ));
        deadline(patience);
        thread::spawn(move || {
            loop {
                step()
            }
        });
        // SAFETY: the constructor only forks.
        (0..12).for_each(|_| drop(unsafe { libloading::Library::new(&library) }.unwrap()));
    };
    passes_in_child("orcjit", || {
        // Each link looks a symbol up, and each also loads and unloads a slab.
        let jit = Jit::builder().slab_size(1).build().unwrap();
        let ir = support::modules::forward("f", "random") + "@g = global i8 1";
        let object = jit.compiler().object(Input::ir("m", &ir)).unwrap();
        scenario(120, Box::new(move || drop(jit.add_object("m", &object))))
    });
    fails_in_child("a lookup under a lock that fork waits for", &["SIGALRM"], || {
        static IS_HELD: AtomicBool = AtomicBool::new(false);
        extern "C" fn lock() {
            while IS_HELD.swap(true, SeqCst) {}
        }
        extern "C" fn unlock() {
            IS_HELD.store(false, SeqCst)
        }
        // SAFETY: the handlers are safe functions, and the name is a C string.
        unsafe {
            libc::pthread_atfork(Some(lock), Some(unlock), Some(unlock));
            scenario(
                2,
                Box::new(|| (lock(), libc::dlsym(libc::RTLD_DEFAULT, c"random".as_ptr()), unlock()).2),
            )
        }
    });
}

fn fork_waits_for_a_lock_of_the_hosts_that_is_held_around_a_compile() {
    static IS_HELD: AtomicBool = AtomicBool::new(true);
    static FORK_HAS_BEGUN: Barrier = Barrier::new(2);
    extern "C" fn wait_for_lock() {
        FORK_HAS_BEGUN.wait();
        while IS_HELD.load(SeqCst) {
            thread::yield_now()
        }
    }
    passes_in_child("orcjit", || {
        deadline(120);
        // SAFETY: the handler is a safe function.
        unsafe { libc::pthread_atfork(Some(wait_for_lock), None, None) };
        let jit = Jit::new().unwrap();
        thread::spawn(move || {
            FORK_HAS_BEGUN.wait();
            assert_eq!(call(&jit.add_ir("m", constant("f", 1)).unwrap(), "f"), 1);
            IS_HELD.store(false, SeqCst);
        });
        assert!(forked(|| true));
    });
}

fn jitted_code_runs_on_while_fork_waits_for_a_compile() {
    passes_in_child("orcjit", || {
        deadline(120);
        let (jit, huge) = (Jit::new().unwrap(), support::modules::huge_function());
        let local =
            "@t = thread_local global i64 7  define i64 @f() { %v = load volatile i64, ptr @t  ret i64 %v }";
        let (module, before) = (jit.add_ir("local", local).unwrap(), usage::resident());
        thread::spawn(move || jit.add_ir("huge", huge));
        // Only LLVM takes this much.
        while usage::resident() < before + (40 << 20) {
            thread::sleep(Duration::from_millis(1));
        }
        let fork = thread::spawn(|| forked(|| true));
        thread::sleep(Duration::from_millis(200));
        assert_eq!(call(&module, "f"), 7);
        drop(module);
        assert!(!fork.is_finished());
        // SAFETY: the scenario is over, and `exit` would wait for the compile.
        unsafe { libc::_exit(0) }
    });
}

fn a_child_does_not_wait_for_constructors_that_another_thread_was_running() {
    static STEP: Barrier = Barrier::new(2);
    extern "C" fn pause() {
        STEP.wait();
        STEP.wait();
    }
    passes_in_child("orcjit", || {
        let jit = Jit::new().unwrap();
        jit.define("pause", pause as extern "C" fn()).unwrap();
        let ir = "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @pause, ptr null}]
            declare void @pause()";
        let module = jit.add_ir("m", ir).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| support::modules::start(&module));
            STEP.wait();
            // SAFETY: the constructor has been started, and is not run again.
            let is_refused =
                forked(|| matches!(unsafe { module.run_constructors() }, Err(Error::Unavailable { .. })));
            STEP.wait();
            assert!(is_refused);
        });
        support::modules::start(&module);
    });
}

unsafe extern "C" {
    safe fn fesetround(mode: c_int) -> c_int;
    safe fn fegetround() -> c_int;
    safe fn feraiseexcept(flags: c_int) -> c_int;
    safe fn feclearexcept(flags: c_int) -> c_int;
    safe fn fetestexcept(flags: c_int) -> c_int;
}

const FE_INVALID: c_int = 1;
const FE_UPWARD: c_int = if cfg!(target_arch = "x86_64") { 0x800 } else { 0x40_0000 };

/// IR for a call that LLVM folds with the C library's function.
fn folded(function: &str, argument: &str) -> String {
    format!(
        "declare double @llvm.{function}.f64(double)
         define double @f() {{ %r = call double @llvm.{function}.f64(double {argument})  ret double %r }}"
    )
}

fn flush_subnormals() {
    // SAFETY: only the flushing of subnormals is turned on, in a process that does no other arithmetic.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x9fc0u32);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("msr fpcr, {}", in(reg) 1u64 << 24);
    }
}

fn the_callers_floating_point_state_does_not_reach_llvm_and_is_kept() {
    let round_up: fn() = || assert_eq!(fesetround(FE_UPWARD), 0);
    for (name, change, ir) in [
        ("rounding", round_up, folded("sqrt", "3.0")),
        ("flushing", flush_subnormals, folded("sqrt", "1.0e-310")),
    ] {
        passes_in_child(name, || {
            let compile = || Jit::new().unwrap().compiler().assembly(Input::ir("m", &ir)).unwrap();
            let usual = compile();
            change();
            let rounding = fegetround();
            feclearexcept(0x3f);
            feraiseexcept(FE_INVALID);
            assert_eq!(compile(), usual);
            assert_eq!((fegetround(), fetestexcept(0x3f)), (rounding, FE_INVALID));
        });
        fails_in_child(&format!("{name} with stock LLVM"), &["the constant changed"], || {
            let usual = optimise_with_stock_llvm(&Context::create(), &ir);
            change();
            assert!(optimise_with_stock_llvm(&Context::create(), &ir) == usual, "the constant changed");
        });
    }
}

#[cfg(target_arch = "x86_64")]
fn floating_point_traps_do_not_fire_in_llvm() {
    unsafe extern "C" {
        safe fn feenableexcept(flags: c_int) -> c_int;
        safe fn fegetexcept() -> c_int;
    }
    const ALL_TRAPS: c_int = 0x3d;
    passes_in_child("orcjit", || {
        feclearexcept(ALL_TRAPS);
        feenableexcept(ALL_TRAPS);
        drop(Jit::new().unwrap().add_ir("m", folded("exp", "1000.0") + &SCALE.replace("@f", "@g")).unwrap());
        assert_eq!(fegetexcept(), ALL_TRAPS);
    });
    fails_in_child("stock LLVM", &["SIGFPE"], || {
        feclearexcept(ALL_TRAPS);
        feenableexcept(ALL_TRAPS);
        optimise_with_stock_llvm(&Context::create(), &folded("exp", "1000.0"));
    });
}

fn under_mlockall_only_what_is_used_is_resident() {
    let add = |jit: &Jit| jit.add_ir("m", constant("f", 1) + "@g = global i8 1").unwrap();
    let growth = |work: &dyn Fn()| {
        let before = usage::resident();
        work();
        usage::resident().saturating_sub(before)
    };
    // SAFETY: this only locks the memory of this process, which is the test's own.
    let lock = |flags| assert_eq!(unsafe { libc::mlockall(flags) }, 0);
    passes_in_child("orcjit", || {
        drop(add(&Jit::new().unwrap()));
        // This locks what is not ours, so that the second call only finds what the JIT has mapped.
        lock(libc::MCL_CURRENT);
        let earlier = Jit::new().unwrap();
        let _module = add(&earlier);
        let afterwards = growth(&|| lock(libc::MCL_CURRENT | libc::MCL_FUTURE));
        let cycles = growth(&|| (0..scaled(100)).for_each(|_| drop(add(&earlier))));
        let new = growth(&|| std::mem::forget(add(&Jit::new().unwrap())));
        assert!(
            [afterwards, cycles, new].iter().all(|&bytes| bytes < 6 << 20),
            "{afterwards}, {cycles}, {new}"
        );
    });
}
