//! From IR to an object: optimise, and generate code.

mod cache;
mod dump;
mod parts;
mod pipeline;
mod tensor;
mod worker;

use std::fmt;
use std::sync::Arc;

pub(crate) use self::cache::Cache;
pub(crate) use self::dump::Dump;
pub(crate) use self::parts::Outline;
use self::worker::{Backend, Workers};
use crate::error::{Error, Result};
use crate::ffi::context::{Context, Module};
use crate::ffi::fatal::Failure;
use crate::ffi::machine::Output;
use crate::input::{Input, Payload};
use crate::ir::interface::{self, Entry};
use crate::ir::read::{self, Source};
use crate::ir::{adapt, check, cpu};
use crate::target::Target;
use crate::target::platform::Os;

/// What shapes the code, besides the target.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub level: u32,
    /// In place of the level's own.
    pub passes: Option<String>,
    pub debug_info: bool,
}

pub(crate) struct Artifact {
    /// An object, or assembly.
    pub code: Vec<u8>,
    pub entries: Vec<Entry>,
    /// Whether it depends on files, which a cache key does not cover.
    pub reads_files: bool,
}

/// Turns IR into the objects that a [`Jit`](crate::Jit) would link, without linking them.
///
/// An object holds no addresses, so it can be stored, or sent to another process, and then given
/// to [`Jit::add_object`](crate::Jit::add_object).
///
/// ```
/// use orcjit::{Input, Jit};
///
/// let compiler = Jit::builder().build_compiler()?;
/// let object = compiler.object(Input::ir("one.ll", "define i32 @one() { ret i32 1 }"))?;
///
/// let one = Jit::new()?.add_object("one.o", object)?.function::<unsafe extern "C" fn() -> i32>("one")?;
/// assert_eq!(unsafe { one.call() }, 1);
/// # Ok::<(), orcjit::Error>(())
/// ```
#[derive(Clone)]
pub struct Compiler(Arc<Shared>);

struct Shared {
    target: Target,
    settings: Settings,
    workers: Workers,
    cache: Option<Cache>,
    dump: Option<Dump>,
}

fn source<'a>(payload: &'a Payload<'_>) -> Source<'a> {
    match payload {
        Payload::Ir(bytes) | Payload::Object(bytes) => Source::Bytes(bytes),
        Payload::Module(module) => Source::Module(*module),
    }
}

fn failed(name: &str, Failure { reason, function }: Failure) -> Error {
    Error::Compile { module: name.to_owned(), function, reason }
}

impl Compiler {
    pub(crate) fn new(
        target: Target,
        settings: Settings,
        cache: Option<Cache>,
        dump: Option<Dump>,
    ) -> Result<Self> {
        let compiler = Self(Arc::new(Shared { target, settings, workers: Workers::default(), cache, dump }));
        if let Some(passes) = compiler.0.settings.passes.as_deref().filter(|passes| !passes.trim().is_empty())
        {
            compiler.on_worker(passes, |backend| {
                backend
                    .machine
                    .optimize(None, passes)
                    .map_err(|reason| Error::option("passes", passes, reason))
            })?;
        }
        Ok(compiler)
    }

    /// What this compiles for.
    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// A target machine like the one that this compiles with, for a frontend to ask about types or
    /// to run its own passes with.
    pub fn target_machine(&self) -> Result<inkwell::targets::TargetMachine> {
        Ok(self.target().machine(self.0.settings.level)?.into_inkwell())
    }

    /// Compiles IR to a relocatable object in the target's format.
    pub fn object(&self, input: Input<'_>) -> Result<Vec<u8>> {
        let (name, payload) = input.open()?;
        Ok(self.compile(&name, &payload)?.code)
    }

    /// Compiles IR to assembly.
    pub fn assembly(&self, input: Input<'_>) -> Result<String> {
        let (name, payload) = input.open()?;
        let assembly = self.on_worker(&name, |backend| {
            self.translate(backend, &name, source(&payload), &self.0.settings, Output::Assembly)
        })?;
        Ok(String::from_utf8_lossy(&assembly.code).into_owned())
    }

    pub(crate) fn compile(&self, name: &str, payload: &Payload<'_>) -> Result<Artifact> {
        let generate = |source| {
            move |output| {
                self.on_worker(name, |backend| {
                    self.translate(backend, name, source, &self.0.settings, output)
                })
            }
        };
        match source(payload) {
            // The key needs its bytes.
            Source::Module(module) if self.0.cache.is_some() => {
                let bitcode = self.on_worker(name, |_| read::copy(name, module))?;
                self.produce(name, &[b"module", &bitcode], generate(Source::Copy(&bitcode)))
            }
            source @ Source::Bytes(bytes) => self.produce(name, &[b"bytes", bytes], generate(source)),
            source => self.produce(name, &[], generate(source)),
        }
    }

    /// An object from the cache, in which `identity` tells it from others, or from `generate`.
    fn produce(
        &self,
        name: &str,
        identity: &[&[u8]],
        generate: impl Fn(Output) -> Result<Artifact>,
    ) -> Result<Artifact> {
        if let Some(dump) = &self.0.dump {
            // One at a time, so that the IR is there even if the code generator fails on it.
            let write = dump.module(name);
            write("ll", &generate(Output::Ir)?.code)?;
            write("s", &generate(Output::Assembly)?.code)?;
            let artifact = generate(Output::Object)?;
            return write("o", &artifact.code).map(|()| artifact);
        }
        let Some(cache) = &self.0.cache else { return generate(Output::Object) };
        let key = cache.key(identity.iter().copied());
        cache
            .get(&key)
            .map_or_else(|| generate(Output::Object).inspect(|artifact| cache.put(&key, artifact)), Ok)
    }

    /// Compiles IR that we wrote, which needs no passes.
    pub(crate) fn compile_own(&self, ir: &str) -> Result<Vec<u8>> {
        const NAME: &str = "orcjit's own IR";
        let settings = Settings { level: 0, passes: Some(String::new()), debug_info: false };
        Ok(self
            .on_worker(NAME, |backend| {
                self.translate(backend, NAME, Source::Bytes(ir.as_bytes()), &settings, Output::Object)
            })?
            .code)
    }

    /// `job` takes no lock and starts no thread: a fatal error abandons it.
    fn on_worker<R>(&self, name: &str, job: impl FnOnce(&mut Backend) -> Result<R>) -> Result<R> {
        let Shared { target, settings, workers, .. } = &*self.0;
        // SAFETY: the jobs in this module only call LLVM and pure code, and the only LLVM objects
        // that they change are the backend's and their own.
        unsafe { workers.run(target, settings.level, job) }?.map_err(|failure| failed(name, failure))?
    }

    fn translate(
        &self,
        backend: &mut Backend,
        name: &str,
        source: Source<'_>,
        settings: &Settings,
        output: Output,
    ) -> Result<Artifact> {
        let context = Context::new();
        let mut module = read::read(&context, name, source, self.target(), settings.debug_info)?;
        let entries = self.prepare(backend, &module).map_err(|failure| failed(name, failure))?;
        self.generate(backend, name, &mut module, settings, output)
            .map(|artifact| Artifact { entries, ..artifact })
    }

    /// An artifact with no entries, from a module that has been adapted.
    fn generate(
        &self,
        backend: &mut Backend,
        name: &str,
        module: &mut Module<'_>,
        settings: &Settings,
        output: Output,
    ) -> Result<Artifact> {
        let reads_files = self.0.cache.is_some() && cache::reads_files(module);
        let code = pipeline::generate(&mut backend.machine, module, settings, output);
        // For ELF, the target machine keeps the addresses of the globals in this list for good. It
        // would mark any later global that is allocated at one of them as retained.
        if self.target().platform.os == Os::Linux && module.has_global(b"llvm.used") {
            backend.machine = self.target().machine(self.0.settings.level)?;
        }
        let code = code.map_err(|failure| failed(name, failure))?;
        Ok(Artifact { code, entries: Vec::new(), reads_files })
    }

    fn prepare(&self, backend: &mut Backend, module: &Module<'_>) -> Result<Vec<Entry>, Failure> {
        check::check(module, self.target())?;
        adapt::adapt(module);
        let unrunnable = cpu::assign(module, self.target(), &mut backend.known_attributes)?;
        Ok(interface::entries(module, self.target().platform, &unrunnable))
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("target", self.target()).field("settings", &self.0.settings).finish()
    }
}
