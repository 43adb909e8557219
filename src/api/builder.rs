//! Options.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use crate::api::compiler::Compiler;
use crate::api::jit::Jit;
use crate::base::error::{Error, Result};
use crate::base::platform::{Arch, Os, Platform};
use crate::compile::process::{Limits, ProcessPool};
use crate::compile::{Cache, Company, Dispatcher, Dump, FpContract, Generator, Options, Stage};
use crate::ffi;
use crate::ffi::target::normalize_triple;
use crate::link::Tools;
use crate::modules::{Engine, LibraryOptions, ProgramScope, Strategy, Toolchain, system_routines};
use crate::sys;
use crate::sys::sync::Lock;
use crate::target::Target;
use crate::target::cpu::CpuRequest;
use crate::target::host::host_cpu;
use crate::target::vector_math::VectorRoutines;

/// An optimisation level: a number from 0 to 3, or inkwell's `OptimizationLevel`. Only orcjit
/// implements this.
pub trait OptLevel: sealed::OptLevel {}

pub(super) mod sealed {
    pub trait OptLevel {
        fn number(self) -> u32;
    }
}

impl OptLevel for inkwell::OptimizationLevel {}

impl sealed::OptLevel for inkwell::OptimizationLevel {
    fn number(self) -> u32 {
        self as u32
    }
}

macro_rules! numeric_level {
    ($($ty:ty),*) => {$(
        impl OptLevel for $ty {}

        impl sealed::OptLevel for $ty {
            fn number(self) -> u32 {
                i32::try_from(self as i128).unwrap_or(i32::MAX).cast_unsigned()
            }
        }
    )*};
}

numeric_level!(u8, u32, i32, usize);

/// Options for a [`Jit`], from [`Jit::builder`]. They are checked when it is built.
///
/// ```
/// let jit = orcjit::Jit::builder().opt_level(0).lazy(true).build()?;
/// # Ok::<(), orcjit::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct JitBuilder {
    request: CpuRequest,
    options: Options,
    vector_math: bool,
    slab_size: Option<usize>,
    isolated: bool,
    lazy: bool,
    tiered: bool,
    baseline: Option<bool>,
    tier_threshold: u32,
    threads: usize,
    cache_dir: Option<PathBuf>,
    cache_size: u64,
    perf_map: bool,
    dump_dir: Option<PathBuf>,
    compile_process: Option<PathBuf>,
    limits: Limits,
    library_dirs: Vec<PathBuf>,
    autolink: bool,
}

impl Default for JitBuilder {
    fn default() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty() && value != "0");
        Self {
            request: CpuRequest::default(),
            options: Options {
                level: 2,
                passes: None,
                generator: Generator::Llvm,
                company: Company::Unknown,
                share_weak: false,
                fp_contract: FpContract::On,
                vector_routines: VectorRoutines::default(),
                stage: Stage::Only,
                debug_info: variable("ORCJIT_DEBUG").is_some(),
            },
            vector_math: false,
            slab_size: None,
            isolated: false,
            lazy: false,
            tiered: false,
            baseline: None,
            tier_threshold: 1000,
            threads: 1,
            cache_dir: None,
            cache_size: 1 << 30,
            perf_map: variable("ORCJIT_PERF").is_some(),
            dump_dir: variable("ORCJIT_DUMP").map(Into::into),
            compile_process: None,
            limits: Limits::default(),
            library_dirs: Vec::new(),
            autolink: false,
        }
    }
}

impl JitBuilder {
    /// The CPU to compile for, by LLVM's name for it, in place of the host's. A JIT leaves out
    /// those of its features that the host lacks.
    pub fn cpu(mut self, cpu: &str) -> Self {
        self.request.cpu = Some(cpu.to_owned());
        self
    }

    /// Features to turn on or off on top of the CPU's, such as `"+avx2,-fma"`. A JIT refuses one
    /// that the host lacks.
    pub fn features(mut self, features: &str) -> Self {
        features.clone_into(&mut self.request.features);
        self
    }

    /// The level of both the IR passes and code generation. It is 2 (`Default`) unless set.
    pub fn opt_level(mut self, level: impl OptLevel) -> Self {
        self.options.level = level.number();
        self
    }

    /// Replaces the IR passes with a pipeline in the syntax of `opt -passes`. `""` runs none, for
    /// IR that is optimised already.
    ///
    /// ```
    /// let jit = orcjit::Jit::builder().passes("function(mem2reg,instcombine)").build()?;
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn passes(mut self, passes: &str) -> Self {
        self.options.passes = Some(passes.to_owned());
        self
    }

    /// Lets loops over `exp`, `log`, `sin`, `pow` and their kin call the vector routines that this system
    /// has: glibc's libmvec, Apple's libm, or SLEEF once it is [loaded](Jit::load_library).
    ///
    /// The last bits of results may change, and such a call in a loop no longer sets `errno`, unless its
    /// function uses `errno`. A function that the host or a module defines is never replaced. The manual's
    /// page on maths has the rest.
    ///
    /// ```
    /// let jit = orcjit::Jit::builder().vector_math(true).build()?;
    /// let ir = "declare <4 x float> @llvm.exp.v4f32(<4 x float>)
    ///     define void @exp4(ptr %p) {
    ///       %x = load <4 x float>, ptr %p, align 4
    ///       %y = call <4 x float> @llvm.exp.v4f32(<4 x float> %x)
    ///       store <4 x float> %y, ptr %p, align 4
    ///       ret void
    ///     }";
    /// let exp4 = jit.add_ir("exp4.ll", ir)?.function::<unsafe extern "C" fn(*mut f32)>("exp4")?;
    /// let mut values = [0.0, 1.0, 2.0, 3.0];
    /// unsafe { exp4.call(values.as_mut_ptr()) };
    /// assert!((values[1] - std::f32::consts::E).abs() < 1e-5);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn vector_math(mut self, allow: bool) -> Self {
        self.vector_math = allow;
        self
    }

    /// Whether a multiplication and an addition may fuse into one instruction, which rounds once. It is
    /// [`FpContract::On`] unless set, so the IR decides.
    ///
    /// clang's IR allows fusing by default. Its own build for a baseline x86-64 has no such instruction,
    /// but a JIT compiles for this CPU, so the last bits can differ. [`FpContract::Off`] gives the same
    /// bits on every CPU.
    ///
    /// ```
    /// let jit = orcjit::Jit::builder().fp_contract(orcjit::FpContract::Off).build()?;
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn fp_contract(mut self, mode: FpContract) -> Self {
        self.options.fp_contract = mode;
        self
    }

    /// How many bytes of modules one slab holds: 64 MiB unless set, and 512 MiB at most. A slab
    /// reserves three times that much address space. A larger module gets a slab of its own.
    pub fn slab_size(mut self, bytes: usize) -> Self {
        self.slab_size = Some(bytes);
        self
    }

    /// Compiles a function, and all that it can reach, when it is first looked up or linked to.
    ///
    /// Invalid IR and missing symbols still fail the `add_*` call. A function that cannot be
    /// compiled fails its lookup, never a call. Inputs that are added together, and modules that
    /// cannot be split, such as those with module assembly or stack maps, are compiled at once.
    pub fn lazy(mut self, lazy: bool) -> Self {
        self.lazy = lazy;
        self
    }

    /// Makes a module callable as soon as the [baseline](Self::baseline) generator has compiled it. A background
    /// thread then compiles the functions that turn out to be hot, with the [level](Self::opt_level) and the
    /// [passes](Self::passes) that were asked for, and swaps them in. No address changes.
    ///
    /// A call that is under way stays in the code that it began in. This takes precedence over
    /// [`lazy`](Self::lazy). [The manual](crate::manual::tiers) has the details.
    ///
    /// ```
    /// let jit = orcjit::Jit::builder().tiered(true).build()?;
    /// let module = jit.add_ir("m.ll", "define i32 @same(i32 %n) { ret i32 %n }")?;
    /// let same = module.function::<unsafe extern "C" fn(i32) -> i32>("same")?;
    /// (0..10_000).for_each(|n| assert_eq!(unsafe { same.call(n) }, n));
    /// module.wait_for_optimizer()?;
    /// assert_eq!(module.report().optimized_functions, 1);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn tiered(mut self, tiered: bool) -> Self {
        self.tiered = tiered;
        self
    }

    /// Compiles with orcjit's own code generator, which takes a small part of LLVM's time, and leaves the
    /// functions that it does not know to LLVM. It implies level 0.
    ///
    /// A [tiered](Self::tiered) JIT keeps its level, and uses this generator for its first tier unless this is
    /// set to `false`. [The manual](crate::manual::baseline) has the details.
    ///
    /// ```
    /// let jit = orcjit::Jit::builder().baseline(true).build()?;
    /// let module = jit.add_ir("m.ll", "define i32 @same(i32 %n) { ret i32 %n }")?;
    /// assert_eq!((module.report().baseline_functions, module.report().llvm_functions), (1, 0));
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn baseline(mut self, baseline: bool) -> Self {
        self.baseline = Some(baseline);
        self
    }

    /// How many calls and loop iterations make a small function of a [`tiered`](Self::tiered) module hot:
    /// 1,000 unless set. A function needs as many again for each 64 of its instructions.
    pub fn tier_threshold(mut self, count: u32) -> Self {
        self.tier_threshold = count;
        self
    }

    /// How many threads may compile one module, the caller's included: 1 unless set, and 0 means one for
    /// each core. They share out the inputs of [`add_all`](Jit::add_all) and the functions of a large
    /// input, and end before the call returns. For a given number, the code is the same on every run.
    ///
    /// ```
    /// let jit = orcjit::Jit::builder().threads(4).build()?;
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn threads(mut self, count: usize) -> Self {
        self.threads = count;
        self
    }

    /// Keeps compiled objects in this folder, which processes can share and which is made if need
    /// be. Only entries that nobody else can have written are used. If the folder cannot be read
    /// or written, only the caching is lost.
    pub fn cache_dir(mut self, path: impl AsRef<Path>) -> Self {
        self.cache_dir = Some(path.as_ref().to_owned());
        self
    }

    /// How many bytes the cache may take: 1 GiB unless set.
    pub fn cache_size(mut self, bytes: u64) -> Self {
        self.cache_size = bytes;
        self
    }

    /// Keeps the IR's debug info, which is otherwise dropped, and on Linux shows modules to gdb.
    /// `ORCJIT_DEBUG=1` makes it the default.
    pub fn debug_info(mut self, keep: bool) -> Self {
        self.options.debug_info = keep;
        self
    }

    /// On Linux, lists functions in `/tmp/perf-PID.map`, so that perf can name them.
    /// `ORCJIT_PERF=1` makes it the default.
    pub fn perf_map(mut self, write: bool) -> Self {
        self.perf_map = write;
        self
    }

    /// Writes the optimised IR, the assembly and the object of each module to this folder, and
    /// bypasses the cache. `ORCJIT_DUMP` names a default.
    pub fn dump_dir(mut self, path: impl AsRef<Path>) -> Self {
        self.dump_dir = Some(path.as_ref().to_owned());
        self
    }

    /// Keeps modules from linking to each other's symbols.
    pub fn isolate_modules(mut self, isolate: bool) -> Self {
        self.isolated = isolate;
        self
    }

    /// Makes a weak, linkonce or common definition give way to one of the same name that the module
    /// would [import](Jit), as a dynamic linker does. Otherwise each module keeps its own. A hidden one
    /// never gives way.
    ///
    /// ```
    /// let jit = orcjit::Jit::builder().share_weak(true).build()?;
    /// let [first, second] = ["a.ll", "b.ll"].map(|name| jit.add_ir(name, "@slot = common global ptr null"));
    /// assert_eq!(first?.address("slot")?, second?.address("slot")?);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn share_weak(mut self, share: bool) -> Self {
        self.options.share_weak = share;
        self
    }

    /// Keeps code off AArch64's x18 on Linux too, as Android, shadow call stacks and Wine need.
    /// On Apple and Windows it always is, and on x86-64 this does nothing.
    pub fn reserve_x18(mut self, reserve: bool) -> Self {
        self.request.reserve_x18 = reserve;
        self
    }

    /// Reads, verifies, optimises and generates code in a child process, so that a crash of LLVM becomes
    /// an [`Error::Compile`] and a compile can be [stopped](Self::time_limit).
    ///
    /// `program` is the `orcjit` command of this same version, or a program of yours that calls
    /// [`serve_compile_process`](crate::serve_compile_process). A bare name is searched for in `PATH`.
    /// The child is started when this is built, is kept between modules, and does not outlive the JIT or
    /// the host. Threads that compile at the same time get a child each.
    ///
    /// ```no_run
    /// use std::time::Duration;
    ///
    /// let jit = orcjit::Jit::builder().compile_process("orcjit").time_limit(Duration::from_secs(2)).build()?;
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn compile_process(mut self, program: impl AsRef<Path>) -> Self {
        self.compile_process = Some(program.as_ref().to_owned());
        self
    }

    /// Fails any one compile that takes longer than this by the clock: of an input, or of a lazy
    /// module's part. It needs a [`compile_process`](Self::compile_process).
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.limits.time = Some(limit);
        self
    }

    /// Fails a compile during which the [`compile_process`](Self::compile_process) has more than this
    /// many bytes resident, LLVM's own code included. That is checked every 20 ms.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.limits.memory = Some(bytes);
        self
    }

    /// Adds a folder in which [`Jit::link_library`] looks first, as a linker's `-L` does.
    pub fn library_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.library_dirs.push(path.into());
        self
    }

    /// Whether to load the libraries that an input asks for, as `#pragma comment(lib, ...)` and Swift's imports
    /// do. They are found as by [`Jit::link_library`]. One that is not found only matters if a symbol is missing.
    ///
    /// # Safety
    /// Adding a module then runs the constructors of those libraries, and their destructors run when the JIT
    /// and its modules are gone. Both must be sound to run.
    pub unsafe fn autolink(mut self, autolink: bool) -> Self {
        self.autolink = autolink;
        self
    }

    /// Creates the JIT.
    ///
    /// # Errors
    /// [`Error::Option`] for a CPU, a feature, a level, a pipeline or a compile process that cannot be used.
    pub fn build(self) -> Result<Jit> {
        self.build_with(None)
    }

    pub(super) fn build_with(self, program: Option<ProgramScope>) -> Result<Jit> {
        if sys::HOST == (Platform { arch: Arch::AArch64, os: Os::Windows }) {
            let reason =
                "LLVM's JITLink cannot link code for Windows on Arm, so it can be emitted but not run";
            return Err(Error::option("target", sys::HOST.triple(), reason));
        }
        sys::prepare_unwinders();
        let slab_size = match self.slab_size {
            Some(0) => return Err(Error::option("slab size", "0", "a slab cannot be empty")),
            Some(size) => size,
            None if sys::address_space_is_limited() => 8 << 20,
            None => 64 << 20,
        };
        let compiler = self.compiler(sys::HOST.triple(), true, true)?;
        let tools = Tools { debugger: self.options.debug_info, perf_map: self.perf_map };
        let toolchain = Toolchain::new(Arc::clone(&compiler.dispatcher), &self.options, slab_size, tools)?;
        let threads = match self.threads {
            0 => thread::available_parallelism().map_or(1, NonZeroUsize::get),
            count => count,
        };
        let strategy = match (self.tiered, self.lazy) {
            (true, _) => Strategy::Tiered(self.tier_threshold),
            (false, true) => Strategy::Lazy,
            (false, false) => Strategy::Eager,
        };
        let libraries = LibraryOptions { folders: self.library_dirs, autolink: self.autolink, program };
        let engine = Arc::new(Engine::new(toolchain, self.isolated, threads, libraries));
        if self.vector_math {
            engine.namespace.add_vector_math();
        }
        Ok(Jit { engine, compiler, strategy, inlinables: Arc::default() })
    }

    /// Creates only a compiler, for this platform. Its code need not run here, so the
    /// [`cpu`](Self::cpu) and [`features`](Self::features) are taken as given.
    ///
    /// # Errors
    /// As [`build`](Self::build).
    pub fn build_compiler(self) -> Result<Compiler> {
        self.build_compiler_for(sys::HOST.triple())
    }

    /// As [`build_compiler`](Self::build_compiler), for any supported platform. On another than
    /// the host's, the CPU is that platform's baseline unless one is named.
    ///
    /// ```
    /// let compiler = orcjit::Jit::builder().build_compiler_for("x86_64-pc-windows-msvc")?;
    /// let assembly = compiler.assembly(orcjit::Input::ir("f.ll", "define void @f() { ret void }"))?;
    /// assert!(assembly.contains("ret"));
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`build`](Self::build), and for a triple that is not supported.
    pub fn build_compiler_for(self, triple: &str) -> Result<Compiler> {
        let platform = Platform::of_triple(&normalize_triple(triple));
        self.compiler(
            platform.map_or(triple, |platform| platform.triple()),
            platform == Some(sys::HOST),
            false,
        )
    }

    /// With `must_run`, the code gets no feature that the host lacks.
    fn compiler(&self, triple: &str, is_host: bool, must_run: bool) -> Result<Compiler> {
        ffi::initialize();
        let target = Target::new(triple, is_host.then(host_cpu), must_run, &self.request)?;
        let processes = match (&self.compile_process, self.limits) {
            (Some(program), limits) => Some(ProcessPool::new(program, limits, &target)?),
            (None, Limits { time: None, memory: None }) => None,
            (None, Limits { time, memory }) => {
                let (option, value) = time
                    .map_or(("memory limit", format!("{}", memory.unwrap_or(0))), |time| {
                        ("time limit", format!("{time:?}"))
                    });
                return Err(Error::option(
                    option,
                    &value,
                    "only a compile process can be stopped, and none is named",
                ));
            }
        };
        let cache = self.cache_dir.as_ref().and_then(|path| Cache::open(path, self.cache_size, &target));
        let dispatcher =
            Dispatcher::new(target, processes, cache, self.dump_dir.as_deref().map(Dump::new).transpose()?);
        dispatcher.check(&self.options)?;
        let mut options = self.options.clone();
        if self.baseline.unwrap_or(self.tiered && options.has_passes()) {
            options.generator = Generator::Baseline;
            options.level = if self.tiered { options.level } else { 0 };
        }
        let routines =
            || if is_host { system_routines() } else { VectorRoutines::assume(dispatcher.target.platform) };
        let vector_routines = self.vector_math.then(|| Arc::new(Lock::new(routines())));
        Ok(Compiler { dispatcher: Arc::new(dispatcher), options: Arc::new(options), vector_routines })
    }
}
