//! The JIT.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::api::abi::{HostClosure, HostFunction, Signature};
use crate::api::builder::JitBuilder;
use crate::api::compiler::Compiler;
use crate::api::function::Function;
use crate::api::info::{Host, Stats};
use crate::api::input::{Input, IrModule};
use crate::api::module::JitModule;
use crate::api::replaceable::{self, Replaceable};
use crate::base::error::{Error, Result};
use crate::modules::{Engine, thunks};
use crate::sys;
use crate::target::Target;

/// Compiles and links IR in this process. Clones share one JIT, and any thread may use it.
///
/// Each module has its own names. A name that a module uses and does not define is looked up in
/// this order:
///
/// 1. what the host has [defined](Self::define);
/// 2. the builtins that LLVM's code generator calls;
/// 3. this JIT's live modules, newest first;
/// 4. [loaded libraries](Self::load_library), oldest first;
/// 5. the process.
#[derive(Clone)]
pub struct Jit {
    pub(crate) engine: Arc<Engine>,
    pub(crate) compiler: Compiler,
    pub(crate) lazy: bool,
}

impl Jit {
    /// A JIT for this host's CPU and OS.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Options for a JIT.
    pub fn builder() -> JitBuilder {
        JitBuilder::default()
    }

    /// Compiles and links IR, as text or bitcode. `name` is for messages. No code of the module
    /// runs.
    pub fn add_ir(&self, name: &str, ir: impl AsRef<[u8]>) -> Result<JitModule> {
        self.add_all([Input::ir(name, &ir)])
    }

    /// Compiles and links a copy of an inkwell module. The module is unchanged, and it and its
    /// context may be dropped at once.
    pub fn add_module(&self, module: &impl IrModule) -> Result<JitModule> {
        self.add_all([Input::module(module)])
    }

    /// Compiles and links a file of text, bitcode or an object. Its content tells which.
    pub fn add_file(&self, path: impl AsRef<Path>) -> Result<JitModule> {
        self.add_all([Input::file(path.as_ref())])
    }

    /// Links a relocatable object, which should be built with `-fPIC -femulated-tls`.
    pub fn add_object(&self, name: &str, object: impl AsRef<[u8]>) -> Result<JitModule> {
        self.add_all([Input::object(name, &object)])
    }

    /// Links several inputs into one module, as a static linker would: they may refer to each
    /// other, they see each other's hidden symbols, and their weak definitions merge.
    ///
    /// ```
    /// use orcjit::{Input, Jit};
    ///
    /// let module = Jit::new()?.add_all([
    ///     Input::ir("a.ll", "@n = external hidden global i32  define i32 @get() { %n = load i32, ptr @n  ret i32 %n }"),
    ///     Input::ir("b.ll", "@n = hidden global i32 7"),
    /// ])?;
    /// assert_eq!(unsafe { module.function::<unsafe extern "C" fn() -> i32>("get")?.call() }, 7);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn add_all<'a>(&self, inputs: impl IntoIterator<Item = Input<'a>>) -> Result<JitModule> {
        let inputs = inputs.into_iter().map(Input::open).collect::<Result<Vec<_>>>()?;
        self.engine.add(&inputs, &self.compiler.options, self.lazy).map(JitModule)
    }

    /// Gives modules that are added from now on a host function. A name can be defined once.
    ///
    /// ```
    /// extern "C" fn double(x: i32) -> i32 {
    ///     2 * x
    /// }
    /// orcjit::Jit::new()?.define("double", double as extern "C" fn(i32) -> i32)?;
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn define(&self, name: &str, function: impl HostFunction) -> Result<()> {
        self.engine.namespace.define_address(name, function.address())
    }

    /// As [`define`](Self::define), for data or any other address. Whoever runs code that uses it
    /// vouches that it is still valid.
    pub fn define_data<T: ?Sized>(&self, name: &str, address: *const T) -> Result<()> {
        self.engine.namespace.define_address(name, address.cast::<()>() as usize)
    }

    /// As [`define`](Self::define), for a closure. It is dropped with the JIT and its last module,
    /// so one that owns either is never dropped.
    ///
    /// A panic does not unwind into JIT'd code. That code gets the result type's default, and the
    /// panic continues from the [`Function`](crate::Function)'s `call` once that code returns.
    pub fn define_closure<Arguments>(&self, name: &str, closure: impl HostClosure<Arguments>) -> Result<()> {
        self.define_shared_closure(name, Arc::new(closure))
    }

    /// The thunk points to the closure, and moving an `Arc`, unlike a `Box`, leaves such pointers valid.
    fn define_shared_closure<Arguments, C: HostClosure<Arguments>>(
        &self,
        name: &str,
        closure: Arc<C>,
    ) -> Result<()> {
        let thunk =
            thunks::call_closure(C::RESULT, C::PARAMETERS, C::entry(), Arc::as_ptr(&closure) as usize);
        self.engine.define_thunk(name, &thunk, closure)
    }

    /// As [`define`](Self::define), for a function whose body can be swapped later. The name is
    /// free again once nothing keeps the function.
    pub fn define_replaceable<F: Signature>(&self, name: &str, body: Function<F>) -> Result<Replaceable<F>> {
        replaceable::define(&self.engine, name, body)
    }

    /// Loads a shared library for modules that are added from now on. A name with no directory is
    /// searched for as the OS does.
    ///
    /// # Safety
    /// The library's constructors run now, and its destructors when the JIT and its modules are
    /// gone. Both must be sound to run.
    pub unsafe fn load_library(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        // SAFETY: the caller's promise.
        let library = unsafe { sys::Library::open(path) }
            .map_err(|reason| Error::Library { path: path.to_owned(), reason })?;
        self.engine.namespace.add_library(library);
        Ok(())
    }

    /// A reference that is dead once this JIT, its clones and all of its modules are gone, so that none
    /// of its code can run any more. The C interface makes `orcjit_watch` of it.
    #[doc(hidden)]
    pub fn watch(&self) -> std::sync::Weak<dyn Send + Sync> {
        Arc::<Engine>::downgrade(&self.engine)
    }

    /// What this compiles for.
    pub fn target(&self) -> &Target {
        self.compiler.target()
    }

    /// The compiler that this uses, for objects and assembly.
    pub fn compiler(&self) -> &Compiler {
        &self.compiler
    }

    /// What a bug report should say of this machine and build.
    pub fn host(&self) -> Host {
        Host::new(self.target())
    }

    /// How many modules are loaded, and the memory that they take.
    pub fn stats(&self) -> Stats {
        let totals = &self.engine.toolchain.linker.slabs.totals;
        Stats {
            modules: self.engine.modules_live.load(Relaxed),
            reserved: totals.reserved.load(Relaxed),
            committed: totals.committed.load(Relaxed),
            used: totals.used.load(Relaxed),
        }
    }
}

impl fmt::Debug for Jit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jit").field("target", self.target()).field("stats", &self.stats()).finish()
    }
}
