//! Options.

use std::sync::{Arc, OnceLock};

use crate::compile::{Compiler, Settings};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::ffi::target::normalize_triple;
use crate::jit::Jit;
use crate::link::{Linker, Names};
use crate::sync::Section;
use crate::sys;
use crate::target::Target;
use crate::target::cpu::{HostCpu, Request};
use crate::target::platform::{Arch, Os, Platform};

/// inkwell's `OptimizationLevel`. Only orcjit implements this, so that it can take a later
/// inkwell's too.
pub trait OptLevel: sealed::OptLevel {}

mod sealed {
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

/// Options for a [`Jit`], from [`Jit::builder`]. They are checked when it is built.
#[derive(Clone, Debug)]
#[must_use]
pub struct JitBuilder {
    request: Request,
    settings: Settings,
    slab_size: Option<usize>,
    isolated: bool,
}

impl Default for JitBuilder {
    fn default() -> Self {
        Self {
            request: Request::default(),
            settings: Settings { level: 2, passes: None, debug_info: false },
            slab_size: None,
            isolated: false,
        }
    }
}

fn host_cpu() -> &'static HostCpu {
    static CPU: OnceLock<HostCpu> = OnceLock::new();
    CPU.get_or_init(sys::describe_cpu)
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
        self.settings.level = level.number();
        self
    }

    /// Replaces the IR passes with a pipeline in the syntax of `opt -passes`. `""` runs none, for
    /// IR that is optimised already.
    pub fn passes(mut self, passes: &str) -> Self {
        self.settings.passes = Some(passes.to_owned());
        self
    }

    /// How many bytes of modules one slab holds: 64 MiB unless set, and 512 MiB at most. A slab
    /// reserves three times that much address space. A larger module gets a slab of its own.
    pub fn slab_size(mut self, bytes: usize) -> Self {
        self.slab_size = Some(bytes);
        self
    }

    /// Keeps modules from linking to each other's symbols.
    pub fn isolate_modules(mut self, isolate: bool) -> Self {
        self.isolated = isolate;
        self
    }

    /// Keeps code off AArch64's x18 on Linux too, as Android, shadow call stacks and Wine need.
    /// On Apple and Windows it always is, and on x86-64 this does nothing.
    pub fn reserve_x18(mut self, reserve: bool) -> Self {
        self.request.reserve_x18 = reserve;
        self
    }

    /// Creates the JIT.
    pub fn build(self) -> Result<Jit> {
        if sys::HOST == (Platform { arch: Arch::AArch64, os: Os::Windows }) {
            let reason =
                "LLVM's JITLink cannot link code for Windows on Arm, so it can be emitted but not run";
            return Err(Error::option("target", sys::HOST.triple(), reason));
        }
        let _section = Section::enter();
        let slab_size = match self.slab_size {
            Some(0) => return Err(Error::option("slab size", "0", "a slab cannot be empty")),
            Some(size) => size,
            None if sys::address_space_is_limited() => 8 << 20,
            None => 64 << 20,
        };
        let target = Target::new(sys::HOST.triple(), Some(host_cpu()), true, &self.request)?;
        let linker = Linker::new(&target, slab_size)?;
        Ok(Jit(Arc::new(Engine {
            compiler: Compiler::new(target, self.settings)?,
            names: Names::default(),
            linker,
            isolated: self.isolated,
            modules_added: 0.into(),
            modules_live: 0.into(),
        })))
    }

    /// Creates only a compiler, for this platform. Its code need not run here, so the
    /// [`cpu`](Self::cpu) and [`features`](Self::features) are taken as given.
    pub fn build_compiler(self) -> Result<Compiler> {
        self.build_compiler_for(sys::HOST.triple())
    }

    /// As [`build_compiler`](Self::build_compiler), for any supported platform. On another than
    /// the host's, the CPU is that platform's baseline unless one is named.
    pub fn build_compiler_for(self, triple: &str) -> Result<Compiler> {
        let _section = Section::enter();
        let normal = normalize_triple(triple);
        let platform = Platform::of_triple(&normal);
        let host = (platform == Some(sys::HOST)).then(host_cpu);
        Compiler::new(
            Target::new(platform.map_or(triple, |platform| platform.triple()), host, false, &self.request)?,
            self.settings,
        )
    }
}
