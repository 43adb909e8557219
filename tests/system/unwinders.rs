//! Every unwinder sees JIT'd frames, and none hangs or slows because of them.
//!
//! Each scenario runs in a child, with the system's unwinder or with one of `scripts/unwinders`
//! preloaded in its place.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, panic, ptr, thread};

use orcjit::inkwell::OptimizationLevel;
use orcjit::{Input, Jit, JitBuilder, JitModule};

use crate::Test;
use crate::needs::{NATIVE, Need};
use crate::support::peers::Lljit;
use crate::support::unwinding::{self, Relay};
use crate::support::{self, in_child_with, passes_in_child, scaled, stdout};

const OTHERS: Need = Need::Variable("ORCJIT_UNWINDERS");

/// How many rounds of its scenario a control may take to lose a race. A fork or a signal must land
/// while libgcc holds its lock, and on a busy machine a whole round can miss. The first hang ends
/// the control, so the other rounds cost nothing.
const UNTIL_IT_HANGS: usize = 500;

pub const TESTS: &[Test] = &[
    test!(the_systems_unwinder),
    test!(libgcc_12, OTHERS),
    #[cfg(target_arch = "x86_64")]
    test!(libgcc_13, OTHERS),
    test!(libgcc_14, OTHERS),
    test!(libgcc_15, OTHERS),
    // For AArch64, that library has only its own interface, and cannot stand in for libgcc.
    #[cfg(target_arch = "x86_64")]
    test!(libunwind_8, OTHERS),
    test!(llvm_libunwind, OTHERS),
    test!(libunwind_8_forgets_the_frames_of_unloaded_code, OTHERS),
    test!(a_library_with_its_own_copy_of_libgcc_sees_our_frames),
    test!(a_child_adds_modules_though_it_inherits_the_loaders_lock, NATIVE),
    test!(children_make_jits_while_their_parent_loads_and_unloads_slabs, NATIVE),
    #[cfg(target_arch = "x86_64")]
    test!(a_throw_in_the_host_runs_no_more_instructions_beside_many_jits, OTHERS, NATIVE),
];

unsafe extern "C" {
    fn __register_frame(table: *const c_void);
    fn __deregister_frame(table: *const c_void);
    safe fn _Unwind_Find_FDE(pc: usize, bases: &mut [usize; 3]) -> usize;
}

/// The file of one of the other unwinders.
fn library(name: &str) -> PathBuf {
    Path::new(&env::var_os("ORCJIT_UNWINDERS").unwrap()).join(format!("{name}.so"))
}

/// A choice of unwinder for child processes. `None` is the system's.
#[derive(Clone, Copy)]
struct Unwinder(Option<&'static str>);

impl Unwinder {
    fn run(self, label: &str, scenario: impl FnOnce()) -> Option<Output> {
        let preload = |child: &mut Command| {
            // qemu passes this variable on to the program, and would load `LD_PRELOAD` itself.
            match self.0.map(library) {
                Some(file) if support::is_emulated() => {
                    child.env("QEMU_SET_ENV", format!("LD_PRELOAD={}", file.display()))
                }
                Some(file) => child.env("LD_PRELOAD", file),
                None => child,
            };
        };
        in_child_with(label, preload, || {
            let maps = support::usage::maps();
            assert!(self.0.is_none_or(|name| maps.contains(&format!("/{name}.so"))), "it was not preloaded");
            scenario()
        })
    }

    #[track_caller]
    fn passes(self, label: &str, scenario: impl FnOnce()) {
        self.run(label, scenario).map(stdout);
    }

    #[track_caller]
    fn fails(self, label: &str, symptom: &str, scenario: impl FnOnce()) {
        self.run(label, scenario).inspect(|output| {
            let report = format!("{label}: {output:?}");
            assert!(!output.status.success() && report.contains(symptom), "{report}")
        });
    }

    /// The scenarios that every unwinder must pass.
    fn sees_slabs(self) -> Self {
        self.passes("reused addresses", || reuse_addresses(|_| ()));
        self.passes("threads", || drop(unwinding::run(quick(), scaled(200)).unwrap()));
        self.passes("C++", || assert_eq!(cpp_host(&[], || ()), EVERYTHING_SEEN));
        self.passes("fork", || fork_while_host_unwinds(1, 60, &|jit| drop(add(jit, 1, 0))));
        self.passes("profiler", || profile_loading(quick()));
        self.passes("profiler, a slab each", || profile_loading(quick().slab_size(1)));
        self
    }

    /// The scenarios for where no library can be loaded.
    fn takes_registered_frames(self) -> Self {
        let without_libraries = |label, scenario: fn()| {
            self.passes(label, || {
                let is_in_a_library = || {
                    let module = add(&quick().build().unwrap(), 1, 0);
                    let (code, mut found) = (module.address("f0").unwrap(), MaybeUninit::uninit());
                    // SAFETY: `found` is a place for the result.
                    (unsafe { libc::dladdr(code as *const c_void, found.as_mut_ptr()) } != 0, module)
                };
                assert!(is_in_a_library().0);
                forbid_slab_libraries();
                let (is_in_a_library, _module) = is_in_a_library();
                assert!(!is_in_a_library, "a library was loaded");
                scenario();
            })
        };
        without_libraries("registered: reused addresses", || reuse_addresses(|_| ()));
        without_libraries("registered: threads", || drop(unwinding::run(quick(), scaled(200)).unwrap()));
        without_libraries("registered: profiler", || profile_loading(quick()));
        self
    }

    /// The other unwinders take locks of their own for each frame, so their children hang with no JIT.
    fn unwinds_in_forked_children(self) -> Self {
        self.passes("fork and unwind", || {
            fork_while_host_unwinds(1, 60, &|jit| assert_crosses(&add(jit, 1, 0), 0))
        });
        self
    }
}

fn the_systems_unwinder() {
    Unwinder(None).sees_slabs().takes_registered_frames();
}

fn libgcc_12() {
    let unwinder =
        Unwinder(Some("libgcc-12")).sees_slabs().takes_registered_frames().unwinds_in_forked_children();
    unwinder.fails("stock LLJIT and fork", "children hung", || {
        let stock = Lljit::new(OptimizationLevel::None);
        stock.add_ir("define void @f() uwtable { ret void }", "f").unwrap();
        fork_while_host_unwinds(UNTIL_IT_HANGS, 2, &|_| throw_and_catch());
    });
    unwinder.fails("registering beside a profiler", "deadlocked", || {
        profile(UNTIL_IT_HANGS, Duration::from_secs(2), || drop(RegisteredRange::new(4096..8192)))
    });
}

#[cfg(target_arch = "x86_64")]
fn libgcc_13() {
    Unwinder(Some("libgcc-13")).sees_slabs().takes_registered_frames();
}

fn libgcc_14() {
    let unwinder =
        Unwinder(Some("libgcc-14")).sees_slabs().takes_registered_frames().unwinds_in_forked_children();
    unwinder.fails("registering the same ranges", "libgcc lost the end of a range", || {
        reuse_addresses(|code| {
            // Moved to where no slab is, so that only the registration can answer.
            let range = code.start | 1 << 60..code.end | 1 << 60;
            let registered = RegisteredRange::new(range.clone());
            assert!(_Unwind_Find_FDE(range.end - 1, &mut [0; 3]) != 0, "libgcc lost the end of a range");
            registered
        })
    });
}

fn libgcc_15() {
    Unwinder(Some("libgcc-15")).sees_slabs().takes_registered_frames();
}

#[cfg(target_arch = "x86_64")]
fn libunwind_8() {
    Unwinder(Some("libunwind-8")).sees_slabs().fails("registered frames", "not everything was seen", || {
        assert_eq!(cpp_host(&[], forbid_slab_libraries), EVERYTHING_SEEN, "not everything was seen");
    });
}

fn llvm_libunwind() {
    Unwinder(Some("llvm-libunwind")).sees_slabs().takes_registered_frames();
}

/// Makes it impossible to write the file of a slab's library, as it is where `memfd_create` is denied.
pub fn forbid_slab_libraries() {
    support::restrict(libc::RLIMIT_FSIZE, 0);
}

fn quick() -> JitBuilder {
    Jit::builder().opt_level(OptimizationLevel::None)
}

/// `f0`, `f1` and so on each call back, from a frame that has `stack` bytes more than it needs.
fn relays(count: usize, stack: usize) -> String {
    let relay = |number| {
        format!(
            "define i64 @f{number}(ptr %f, i64 %x) {{
               %room = alloca [{} x i8]  call void @llvm.memset.p0.i64(ptr %room, i8 0, i64 8, i1 true)
               %r = call i64 %f(i64 %x)  %s = add i64 %r, 1  ret i64 %s }}\n",
            8 + stack
        )
    };
    (0..count).map(relay).collect()
}

fn add(jit: &Jit, count: usize, stack: usize) -> JitModule {
    jit.add_ir("relays", relays(count, stack)).unwrap()
}

fn throw_and_catch() {
    drop(panic::catch_unwind(|| panic::resume_unwind(Box::new(()))));
}

fn assert_crosses(module: &JitModule, number: usize) {
    extern "C-unwind" fn throw(value: u64) -> u64 {
        panic::resume_unwind(Box::new(value))
    }
    let relay = module.function::<Relay>(&format!("f{number}")).unwrap();
    // SAFETY: the code only calls `throw`, and its type allows unwinding.
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(|| unsafe { relay.call(throw, 1) })).is_err());
}

/// Replaces runs of small modules with large ones, whose frames have other sizes, and throws through
/// them. `shadow` is shown each module's code, and its result is dropped with the module.
fn reuse_addresses<T>(shadow: impl Fn(Range<usize>) -> T) {
    const LARGE: usize = 300;
    let jit = quick().build().unwrap();
    let [small, large] = [(1, 0), (LARGE, 64)].map(|(count, stack)| {
        let object = jit.compiler().object(Input::ir("relays", &relays(count, stack))).unwrap();
        (count, object)
    });
    let load = |(count, object): &(usize, Vec<u8>)| {
        let module = jit.add_object("relays", object).unwrap();
        (0..*count).step_by(13).chain([count - 1]).for_each(|number| assert_crosses(&module, number));
        let [first, last] = [0, count - 1].map(|number| module.address(&format!("f{number}")).unwrap());
        (shadow(first..last + 1), module, first)
    };
    let mut live: Vec<_> = (0..400).map(|_| Some(load(&small))).collect();
    let end = live.iter().flatten().map(|(.., start)| *start).max().unwrap();
    let mut reused = 0;
    for first in (1..360).step_by(41) {
        live[first..first + 32].fill_with(|| None);
        live[first] = Some(load(&large)).inspect(|(.., start)| reused += usize::from(*start < end));
    }
    assert!(reused > 0, "no address was reused");
    live.iter().flatten().for_each(|(_, module, _)| assert_crosses(module, 0));
}

/// A range of addresses that libgcc is told of directly, as other JITs tell it.
struct RegisteredRange(Box<[u64; 8]>);

impl RegisteredRange {
    fn new(code: Range<usize>) -> Self {
        let cie = [*b"\x14\0\0\0\0\0\0\0", *b"\x01zR\0\x01\x78\x10\x01", [0; 8]].map(u64::from_le_bytes);
        let fde = [28 << 32 | 28, code.start as u64, code.len() as u64, 0];
        let table = Box::new([cie[0], cie[1], cie[2], fde[0], fde[1], fde[2], fde[3], 0]);
        // SAFETY: the table is a CIE, an FDE and an end marker, and `drop` deregisters it.
        unsafe { __register_frame(table.as_ptr().cast()) };
        Self(table)
    }
}

impl Drop for RegisteredRange {
    fn drop(&mut self) {
        // SAFETY: `new` registered it.
        unsafe { __deregister_frame(self.0.as_ptr().cast()) };
    }
}

/// Forks children that each run `child`, and are killed after `patience` seconds.
fn assert_children_finish(count: usize, patience: u32, child: impl Fn()) {
    let start = |_| {
        thread::sleep(Duration::from_millis(2));
        // SAFETY: the child never returns into the test's harness.
        unsafe {
            let pid = libc::fork();
            if pid == 0 {
                libc::alarm(patience);
                libc::_exit(panic::catch_unwind(panic::AssertUnwindSafe(&child)).is_err().into());
            }
            pid
        }
    };
    let status = |pid| {
        let mut status = -1;
        // SAFETY: `status` is a place for the result.
        unsafe { libc::waitpid(pid, &mut status, 0) };
        status
    };
    let statuses: Vec<c_int> = Vec::from_iter((0..count).map(start)).into_iter().map(status).collect();
    let hung = statuses.iter().filter(|&&status| status == libc::SIGALRM).count();
    assert!(hung == 0, "{hung} of {count} children hung");
    assert!(statuses.iter().all(|&status| status == 0), "{statuses:?}");
}

/// Forks 40 children in each round, while another thread throws and catches.
fn fork_while_host_unwinds(rounds: usize, patience: u32, child: &dyn Fn(&Jit)) {
    let jit = quick().build().unwrap();
    let _kept = add(&jit, 1, 0);
    thread::spawn(|| {
        loop {
            throw_and_catch()
        }
    });
    for _ in 0..rounds {
        assert_children_finish(40, patience, || child(&jit));
    }
}

/// Repeats `step` on a thread that is often interrupted by a signal whose handler takes a backtrace.
/// Ends the process after `rounds` of 2000 samples.
fn profile(rounds: usize, patience: Duration, step: impl Fn() + Send + 'static) {
    static SAMPLES: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn sample(_: c_int) {
        // SAFETY: the buffer has room for the count.
        unsafe { libc::backtrace([ptr::null_mut(); 64].as_mut_ptr(), 64) };
        SAMPLES.fetch_add(1, Relaxed);
    }
    // The first call loads libgcc, which a signal handler could not.
    sample(0);
    // SAFETY: the handler has the type that `signal` takes.
    unsafe { libc::signal(libc::SIGPROF, sample as *const () as usize) };
    let (stepped, steps) = std::sync::mpsc::sync_channel(0);
    let worker = thread::spawn(move || {
        loop {
            (0..100).for_each(|_| step());
            stepped.send(()).unwrap();
        }
    });
    let worker = std::os::unix::thread::JoinHandleExt::into_pthread_t(worker);
    thread::spawn(move || {
        let pause = Duration::from_micros(if support::is_emulated() { 5000 } else { 200 });
        loop {
            let taken = SAMPLES.load(Relaxed);
            // SAFETY: the worker never ends, and is never joined.
            unsafe { libc::pthread_kill(worker, libc::SIGPROF) };
            // A backtrace can take longer than the pause. Signals at a fixed rate would then interrupt
            // the same instruction for ever, so the worker gets a pause of its own after each sample.
            while SAMPLES.load(Relaxed) == taken {
                thread::sleep(pause / 4);
            }
            thread::sleep(pause);
        }
    });
    while SAMPLES.load(Relaxed) < rounds * scaled(2000) {
        if steps.recv_timeout(patience).is_err() {
            // A panic would need the lock that the worker holds.
            eprintln!("deadlocked");
            std::process::abort();
        }
    }
    // The worker may still be using LLVM, whose destructors `exit` would run.
    // SAFETY: the scenario is over.
    unsafe { libc::_exit(0) }
}

fn profile_loading(builder: JitBuilder) {
    let jit = builder.build().unwrap();
    let object = jit.compiler().object(Input::ir("relays", &relays(40, 0))).unwrap();
    profile(1, Duration::from_secs(60), move || drop(jit.add_object("relays", &object).unwrap()));
}

const EVERYTHING_SEEN: &str = "backtrace throw cleanup";

/// Has a C++ library, linked with `flags`, walk the stack and throw through JIT'd frames. Gives what
/// worked.
fn cpp_host(flags: &[&str], before_adding: fn()) -> String {
    const IR: &str = "declare i32 @__gxx_personality_v0(...)
        define void @plain(ptr %f) nounwind { notail call void %f()  ret void }
        define void @cleaning(ptr %f, ptr %flag) personality ptr @__gxx_personality_v0 {
          invoke void %f() to label %done unwind label %pad
        done:
          ret void
        pad:
          %exception = landingpad { ptr, i32 } cleanup
          store i32 1, ptr %flag
          resume { ptr, i32 } %exception
        }";
    const SOURCE: &str = r#"
        #include <unwind.h>
        static int depth;
        [[gnu::noinline]] static void measure() {
          depth = 0;
          _Unwind_Backtrace([](_Unwind_Context *, void *) { return depth++, _URC_NO_REASON; }, nullptr);
        }
        static void fail() { throw 7; }
        extern "C" const char *check(void plain(void()), void cleaning(void(), int *)) {
          measure();
          int direct = depth, cleaned = 0;
          plain(measure);
          if (depth <= direct) return "";
          try { plain(fail); return "backtrace"; } catch (int) {}
          try { cleaning(fail, &cleaned); } catch (int) {}
          return cleaned ? "backtrace throw cleanup" : "backtrace throw";
        }"#;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("host.so");
    let mut compiler = Command::new(if support::is_emulated() && cfg!(target_arch = "aarch64") {
        "aarch64-linux-gnu-g++"
    } else {
        "c++"
    });
    compiler.args(["-xc++", "-shared", "-fPIC", "-", "-o"]).arg(&file).args(flags).env_remove("LD_PRELOAD");
    stdout(support::with_input(&mut compiler, SOURCE));
    before_adding();
    let module = quick().build().unwrap().add_ir("frames", IR).unwrap();
    let [plain, cleaning] = ["plain", "cleaning"].map(|name| module.address(name).unwrap());
    // SAFETY: this is `check`'s type, it takes these two functions, and it returns a C string.
    unsafe {
        let library = libloading::Library::new(file).unwrap();
        let check = library.get::<extern "C" fn(usize, usize) -> *const std::ffi::c_char>(b"check").unwrap();
        std::ffi::CStr::from_ptr(check(plain, cleaning)).to_str().unwrap().to_owned()
    }
}

fn a_library_with_its_own_copy_of_libgcc_sees_our_frames() {
    const STATIC: &[&str] = &["-static-libgcc", "-static-libstdc++", "-Wl,--exclude-libs,ALL"];
    passes_in_child("orcjit", || assert_eq!(cpp_host(STATIC, || ()), EVERYTHING_SEEN));
    support::fails_in_child("registered frames", &["not everything was seen"], || {
        assert_eq!(cpp_host(STATIC, forbid_slab_libraries), EVERYTHING_SEEN, "not everything was seen");
    });
}

fn libunwind_8_forgets_the_frames_of_unloaded_code() {
    /// Room for a `unw_cursor_t` or a `unw_context_t`.
    #[repr(C, align(16))]
    struct Opaque([u64; 4096]);
    type InitLocal = unsafe extern "C" fn(&mut Opaque, &mut Opaque) -> c_int;
    type Step = unsafe extern "C" fn(&mut Opaque) -> c_int;
    static FUNCTIONS: std::sync::OnceLock<(InitLocal, Step)> = std::sync::OnceLock::new();
    extern "C-unwind" fn depth(_: u64) -> u64 {
        let (init_local, step) = FUNCTIONS.get().unwrap();
        let (mut cursor, mut context) = (Opaque([0; 4096]), Opaque([0; 4096]));
        // SAFETY: a `unw_context_t` starts as a `ucontext_t` does, and this frame outlives the walk.
        unsafe {
            libc::getcontext((&raw mut context).cast());
            assert_eq!(init_local(&mut cursor, &mut context), 0);
            (0..100).take_while(|_| step(&mut cursor) > 0).count() as u64
        }
    }
    let load = || {
        let symbol = |name: &str| format!("_UL{}_{name}", env::consts::ARCH).into_bytes();
        // SAFETY: the library only unwinds, is never unloaded, and has functions of these types.
        FUNCTIONS.get_or_init(|| unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(library("libunwind-8")).unwrap()));
            (*library.get(&symbol("init_local")).unwrap(), *library.get(&symbol("step")).unwrap())
        });
    };
    let walk = |jit: &Jit| {
        // The calls are at the same address, and only the sizes of their frames differ.
        let depths = [16, 48].map(|stack| {
            let relay = add(jit, 1, stack).function::<Relay>("f0").unwrap();
            // SAFETY: the code only calls `depth`.
            (relay.as_raw() as usize, unsafe { relay.call(depth, 0) })
        });
        assert_eq!(depths[0], depths[1], "the second walk went wrong");
        assert!(depths[0].1 > depth(0), "the walk stopped in JIT'd code");
    };
    passes_in_child("orcjit", || {
        load();
        walk(&quick().build().unwrap())
    });
    support::fails_in_child(
        "loaded too late to be found",
        &["the second walk went wrong", "SIGSEGV"],
        || {
            let jit = quick().build().unwrap();
            drop(add(&jit, 1, 0));
            load();
            walk(&jit)
        },
    );
}

fn a_child_adds_modules_though_it_inherits_the_loaders_lock() {
    fn hold_the_lock() {
        extern "C" fn wait(_: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
            HELD.wait();
            loop {
                thread::park()
            }
        }
        static HELD: std::sync::Barrier = std::sync::Barrier::new(2);
        // SAFETY: `wait` ignores its arguments.
        thread::spawn(|| unsafe { libc::dl_iterate_phdr(Some(wait), ptr::null_mut()) });
        HELD.wait();
    }
    let finish = |patience, child: &dyn Fn()| {
        // Neither the report of a panic nor `exit` can do without the lock.
        panic::set_hook(Box::new(|report| {
            eprintln!("{report}");
            std::process::abort()
        }));
        hold_the_lock();
        assert_children_finish(1, patience, child);
        // SAFETY: the scenario is over.
        unsafe { libc::_exit(0) }
    };
    passes_in_child("orcjit", || {
        let inherited = std::cell::Cell::new(Some(add(&quick().build().unwrap(), 1, 0)));
        finish(60, &|| {
            drop(inherited.take());
            let module = quick().build().unwrap().add_ir("m", support::modules::constant("f", 7)).unwrap();
            assert_eq!(support::modules::call(&module, "f"), 7);
        })
    });
    support::fails_in_child("a plain dlopen", &["children hung"], || {
        // SAFETY: the library is part of glibc, and only defines functions.
        finish(2, &|| drop(unsafe { libloading::Library::new("libresolv.so.2") }.unwrap()))
    });
}

fn children_make_jits_while_their_parent_loads_and_unloads_slabs() {
    passes_in_child("orcjit", || {
        let jit = quick().slab_size(1).build().unwrap();
        let object = jit.compiler().object(Input::ir("relays", &relays(40, 0))).unwrap();
        thread::spawn(move || {
            loop {
                drop(jit.add_object("relays", &object).unwrap())
            }
        });
        assert_children_finish(40, 60, || assert_crosses(&add(&quick().build().unwrap(), 1, 0), 0));
        // The thread is still using LLVM, whose destructors `exit` would run.
        // SAFETY: the scenario is over.
        unsafe { libc::_exit(0) }
    });
}

/// How many instructions a throw takes, counted with the CPU's trap flag.
#[cfg(target_arch = "x86_64")]
fn instructions_of_a_throw() -> usize {
    use std::arch::asm;
    static STEPS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn step(_: c_int) {
        STEPS.fetch_add(1, Relaxed);
    }
    throw_and_catch();
    // SAFETY: the handler has the type that `signal` takes, and only the trap flag is changed.
    unsafe {
        libc::signal(libc::SIGTRAP, step as *const () as usize);
        asm!("pushfq", "or qword ptr [rsp], 0x100", "popfq");
        throw_and_catch();
        asm!("pushfq", "and qword ptr [rsp], ~0x100", "popfq");
    }
    STEPS.swap(0, Relaxed)
}

#[cfg(target_arch = "x86_64")]
fn a_throw_in_the_host_runs_no_more_instructions_beside_many_jits() {
    let scenario = || {
        let (alone, first) = (instructions_of_a_throw(), quick().build().unwrap());
        let object = first.compiler().object(Input::ir("relays", &relays(1, 0))).unwrap();
        let jits = (0..1000).map(|_| quick().build().unwrap()).chain(std::iter::repeat_n(first, 2000));
        let _modules: Vec<_> = jits.map(|jit| jit.add_object("relays", &object).unwrap()).collect();
        let beside = instructions_of_a_throw();
        assert!(alone > 1000 && beside < alone * 3 / 2, "a throw went from {alone} to {beside} instructions");
    };
    let unwinder = Unwinder(Some("libgcc-12"));
    unwinder.passes("orcjit", scenario);
    unwinder.fails("registered frames", "a throw went from", || {
        forbid_slab_libraries();
        scenario()
    });
}
