//! The JIT.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::api::abi::{HostClosure, HostFunction, Signature, UnwindingClosure, sealed, signature};
use crate::api::builder::JitBuilder;
use crate::api::compiler::Compiler;
use crate::api::function::Function;
use crate::api::host_function;
use crate::api::info::{Host, Stats};
use crate::api::input::{Input, IrModule};
use crate::api::module::JitModule;
use crate::api::module_builder::ModuleBuilder;
use crate::api::replaceable::{self, Replaceable};
use crate::api::symbol::Symbol;
use crate::base::error::{Error, Result};
use crate::compile::Options;
use crate::modules::{Engine, ImportSources, Inlinable, Recipe, Strategy, thunks};
use crate::sys::sync::Lock;
use crate::target::Target;

/// Compiles and links IR in this process. Clones share one JIT, and any thread may use it.
///
/// Each module has its own names. A name that a module uses and does not define is looked up in
/// this order:
///
/// 1. the module's own [resolver](ModuleBuilder::resolver);
/// 2. what the host has [defined](Self::define);
/// 3. the builtins that LLVM's code generator calls;
/// 4. this JIT's live modules, newest first;
/// 5. [runtime libraries](Self::add_inlinable), newest first;
/// 6. [loaded libraries](Self::load_library), oldest first;
/// 7. the process.
///
/// For a call that LLVM makes up, such as `log` for `llvm.log`, the last two come before 4 and 5.
///
/// ```
/// let jit = orcjit::Jit::new()?;
/// let _library = jit.add_ir("library.ll", "define i32 @one() { ret i32 1 }")?;
/// let user = jit.add_ir("user.ll", "declare i32 @one()  define i32 @f() { %r = call i32 @one()  ret i32 %r }")?;
/// assert_eq!(unsafe { user.function::<unsafe extern "C" fn() -> i32>("f")?.call() }, 1);
/// # Ok::<(), orcjit::Error>(())
/// ```
#[derive(Clone)]
pub struct Jit {
    pub(crate) engine: Arc<Engine>,
    pub(crate) compiler: Compiler,
    pub(crate) strategy: Strategy,
    /// Oldest first.
    pub(crate) inlinables: Arc<Lock<Vec<Arc<Inlinable>>>>,
}

impl Jit {
    /// A JIT for this host's CPU and OS.
    ///
    /// # Errors
    /// [`Error::Option`] on a host for which LLVM cannot link code, such as Windows on Arm.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Options for a JIT.
    pub fn builder() -> JitBuilder {
        JitBuilder::default()
    }

    /// Compiles and links IR, as text or bitcode. `name` is for messages. No code of the module
    /// runs.
    ///
    /// ```
    /// let module = orcjit::Jit::new()?.add_ir("one.ll", "define i32 @one() { ret i32 1 }")?;
    /// assert_eq!(module.name(), "one.ll");
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`add_all`](Self::add_all).
    pub fn add_ir(&self, name: &str, ir: impl AsRef<[u8]>) -> Result<JitModule> {
        self.add_all([Input::ir(name, &ir)])
    }

    /// Compiles and links a copy of an inkwell module. The module is unchanged, and it and its
    /// context may be dropped at once.
    ///
    /// ```
    /// let (jit, context) = (orcjit::Jit::new()?, orcjit::inkwell::context::Context::create());
    /// let ir = context.create_module("zero");
    /// ir.add_global(context.i32_type(), None, "zero").set_initializer(&context.i32_type().const_zero());
    /// let module = jit.add_module(&ir)?;
    /// assert_eq!(unsafe { *(module.address("zero")? as *const i32) }, 0);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`add_all`](Self::add_all).
    pub fn add_module(&self, module: &impl IrModule) -> Result<JitModule> {
        self.add_all([Input::module(module)])
    }

    /// Compiles and links a file of text, bitcode or an object. Its content tells which.
    ///
    /// ```
    /// let missing = orcjit::Jit::new()?.add_file("missing.bc");
    /// assert!(matches!(missing, Err(orcjit::Error::Io { .. })));
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`add_all`](Self::add_all).
    pub fn add_file(&self, path: impl AsRef<Path>) -> Result<JitModule> {
        self.add_all([Input::file(path.as_ref())])
    }

    /// Links a relocatable object, which should be built with `-fPIC`, and with `-femulated-tls` unless it is ELF.
    ///
    /// ```
    /// let jit = orcjit::Jit::new()?;
    /// let object = jit.compiler().object(orcjit::Input::ir("f.ll", "define void @f() { ret void }"))?;
    /// assert!(jit.add_object("f.o", object)?.address("f").is_ok());
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`add_all`](Self::add_all).
    pub fn add_object(&self, name: &str, object: impl AsRef<[u8]>) -> Result<JitModule> {
        self.add_all([Input::object(name, &object)])
    }

    /// Links several inputs into one module, as a static linker would: they may refer to each
    /// other, they see each other's hidden symbols, and their weak definitions merge. Of a static archive, only
    /// the members that the other inputs need are linked.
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
    ///
    /// # Errors
    /// - [`Error::Io`], [`Error::Format`], [`Error::Parse`], [`Error::Invalid`] or [`Error::WrongTarget`] if an
    ///   input cannot be read, or is not valid for this target.
    /// - [`Error::Compile`] if no code can be generated for it.
    /// - [`Error::MissingSymbols`] if nothing defines a name that it uses, and [`Error::Signature`] if it
    ///   calls one in a way that could only give garbage.
    /// - [`Error::Link`] or [`Error::Memory`] if it cannot be placed, and [`Error::Unavailable`] once the
    ///   process is exiting.
    pub fn add_all<'a>(&self, inputs: impl IntoIterator<Item = Input<'a>>) -> Result<JitModule> {
        self.module().add_all(inputs)
    }

    /// Starts a module that has its own level, passes or resolver. See [`ModuleBuilder`].
    pub fn module(&self) -> ModuleBuilder<'_> {
        let options = Options::clone(&self.compiler.options);
        ModuleBuilder {
            jit: self,
            recipe: Recipe { options, sources: ImportSources::default(), strategy: self.strategy },
        }
    }

    /// Adds a runtime library, as IR, for the JIT's life. Later modules link to it, and those with IR
    /// passes may inline it. Its globals exist once.
    ///
    /// The library is read once. A module gets only the bodies that it can reach and that are small enough
    /// to inline, and only what is still called after that is ever compiled. A library that
    /// [cannot be split](JitBuilder::lazy) is compiled whole and is not inlined. Its constructors run with
    /// those of the first module that uses it.
    ///
    /// ```
    /// use orcjit::{Input, Jit};
    ///
    /// let jit = Jit::new()?;
    /// jit.add_inlinable(Input::ir("runtime.ll", "define i64 @twice(i64 %n) { %r = shl i64 %n, 1  ret i64 %r }"))?;
    /// let query = jit.add_ir("q.ll", "declare i64 @twice(i64)  define i64 @q() { %r = call i64 @twice(i64 21)  ret i64 %r }")?;
    /// assert_eq!(unsafe { query.function::<unsafe extern "C" fn() -> i64>("q")?.call() }, 42);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`add_all`](Self::add_all). An object is an [`Error::Format`].
    pub fn add_inlinable(&self, input: Input<'_>) -> Result<()> {
        let mut recipe = Recipe { sources: self.sources(), ..self.module().recipe };
        self.offer_vector_routines(&mut recipe);
        let library = Arc::new(self.engine.add_inlinable(&input.open()?, &recipe)?);
        self.inlinables.lock().push(library);
        Ok(())
    }

    pub(super) fn offer_vector_routines(&self, recipe: &mut Recipe) {
        if let Some(routines) = self.compiler.vector_routines() {
            self.engine.offer_routines(routines, recipe);
        }
    }

    fn sources(&self) -> ImportSources {
        ImportSources { resolver: None, inlinables: self.inlinables.lock().clone() }
    }

    /// Gives a module this JIT's triple and data layout, as creating an `ExecutionEngine` does.
    ///
    /// Call it before you build IR or run passes of your own. Without a layout, both use LLVM's default
    /// one, in which an `i64` is aligned to 4 bytes, and bake wrong offsets into the code.
    ///
    /// ```
    /// let (jit, context) = (orcjit::Jit::new()?, orcjit::inkwell::context::Context::create());
    /// let module = context.create_module("query");
    /// jit.prepare(&module);
    /// assert_eq!(module.get_data_layout().as_str().to_str(), Ok(jit.target().data_layout()));
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn prepare(&self, module: &impl IrModule) {
        module.set_target(self.target().triple(), self.target().data_layout());
    }

    /// The address that a module added now would bind `name` to. It keeps nothing loaded.
    ///
    /// ```
    /// let jit = orcjit::Jit::new()?;
    /// let module = jit.add_ir("n.ll", "@n = global i64 0")?;
    /// assert_eq!(jit.address("n")?, module.address("n")?);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotFound`] if nothing defines the name. Also any error of a lazy module in compiling it.
    pub fn address(&self, name: &str) -> Result<usize> {
        self.engine.address(name, &self.sources())
    }

    /// The function, internal ones too, whose code holds `address`. See [`Symbol`].
    ///
    /// For a return address, ask for the byte before it. This takes a lock and allocates, so a sampling
    /// profiler should record addresses in its signal handler and name them later.
    pub fn symbol_at(&self, address: usize) -> Option<Symbol> {
        let (module, function) = self.engine.addresses.find(address)?;
        // A replaceable function's entry has no name of its own.
        let name = if module.slot().is_some() { module.name.as_bytes() } else { &function.name };
        Some(Symbol::new(name, function.range.clone(), JitModule(module.clone())))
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
    ///
    /// # Errors
    /// [`Error::Define`] if the name is taken, is empty or holds a NUL, or if the pointer is not to a
    /// function with C's calling convention.
    pub fn define(&self, name: &str, function: impl HostFunction) -> Result<()> {
        self.define_function(name, function)
    }

    fn define_function<F: HostFunction>(&self, name: &str, function: F) -> Result<()> {
        let signature = host_function::describe::<F>()
            .map_err(|reason| Error::Define { symbol: name.to_owned(), reason })?;
        self.engine.namespace.define_address(name, host_function::address(function), signature)
    }

    /// As [`define`](Self::define), for data or any other address. Whoever runs code that uses it
    /// vouches that it is still valid.
    ///
    /// ```
    /// static LIMIT: u64 = 100;
    /// let jit = orcjit::Jit::new()?;
    /// jit.define_data("limit", &LIMIT)?;
    /// assert_eq!(jit.address("limit")?, &raw const LIMIT as usize);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Define`] if the name cannot be [defined](Self::define), or the address is null.
    pub fn define_data<T: ?Sized>(&self, name: &str, address: *const T) -> Result<()> {
        self.engine.namespace.define_address(name, address.cast::<()>() as usize, None)
    }

    /// As [`define`](Self::define), for a closure. It is dropped with the JIT and its last module,
    /// so one that owns either is never dropped.
    ///
    /// A panic does not unwind into JIT'd code. That code gets the result type's default, and the
    /// panic continues from the [`Function`](crate::Function)'s `call` once that code returns.
    ///
    /// ```
    /// let (jit, offset) = (orcjit::Jit::new()?, 10);
    /// jit.define_closure("shift", move |n: i32| n + offset)?;
    /// let ir = "declare i32 @shift(i32)  define i32 @f() { %r = call i32 @shift(i32 1)  ret i32 %r }";
    /// assert_eq!(unsafe { jit.add_ir("f.ll", ir)?.function::<unsafe extern "C" fn() -> i32>("f")?.call() }, 11);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`define`](Self::define).
    pub fn define_closure<Arguments>(&self, name: &str, closure: impl HostClosure<Arguments>) -> Result<()> {
        fn entry<Arguments, C: HostClosure<Arguments>>(_: &C) -> usize {
            C::entry()
        }
        self.define_thunk(name, entry(&closure), Arc::new(closure))
    }

    /// As [`define_closure`](Self::define_closure), but a panic unwinds through the JIT'd frames, and runs
    /// their cleanups. That suits a closure with no harmless default, such as an allocator.
    ///
    /// Whoever calls code that uses it must look that code up as `extern "C-unwind"`.
    ///
    /// ```
    /// let jit = orcjit::Jit::new()?;
    /// jit.define_unwinding_closure("alloc", |_: u64| -> *mut u8 { panic!("over budget") })?;
    /// let ir = "declare ptr @alloc(i64)  define void @f() { %p = call ptr @alloc(i64 8)  store i64 1, ptr %p  ret void }";
    /// let f = jit.add_ir("f.ll", ir)?.function::<unsafe extern "C-unwind" fn()>("f")?;
    /// assert!(std::panic::catch_unwind(|| unsafe { f.call() }).is_err());
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`define`](Self::define).
    pub fn define_unwinding_closure<Arguments, C: UnwindingClosure<Arguments>>(
        &self,
        name: &str,
        closure: C,
    ) -> Result<()> {
        self.define_thunk(name, C::unwinding_entry(), Arc::new(closure))
    }

    /// The thunk points to the closure, and moving an `Arc`, unlike a `Box`, leaves such pointers valid.
    fn define_thunk<Arguments, C: sealed::UnwindingClosure<Arguments>>(
        &self,
        name: &str,
        entry: usize,
        closure: Arc<C>,
    ) -> Result<()> {
        let thunk = thunks::call_closure(C::RESULT, C::PARAMETERS, entry, Arc::as_ptr(&closure) as usize);
        self.engine.define_thunk(name, &thunk, signature(C::RESULT, C::PARAMETERS), closure)
    }

    /// As [`define`](Self::define), for a function whose body can be swapped later. The name is
    /// free again once nothing keeps the function. [`Replaceable`] has an example.
    ///
    /// # Errors
    /// As [`define`](Self::define).
    pub fn define_replaceable<F: Signature>(&self, name: &str, body: Function<F>) -> Result<Replaceable<F>> {
        replaceable::define(&self.engine, name, Some(body))
    }

    /// As [`define_replaceable`](Self::define_replaceable), with no body yet, so that code can refer to a
    /// function before it is written. A call before it has a body aborts the process with its name.
    ///
    /// ```
    /// type F = unsafe extern "C" fn() -> i32;
    /// let jit = orcjit::Jit::new()?;
    /// let later = jit.declare_replaceable::<F>("later")?;
    /// let first = jit.add_ir("first.ll", "declare i32 @later()  define i32 @first() { %r = call i32 @later()  ret i32 %r }")?;
    ///
    /// let _ = later.replace(jit.add_ir("later.ll", "define i32 @later() { ret i32 5 }")?.function("later")?);
    /// assert_eq!(unsafe { first.function::<F>("first")?.call() }, 5);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`define`](Self::define).
    pub fn declare_replaceable<F: Signature>(&self, name: &str) -> Result<Replaceable<F>> {
        replaceable::define(&self.engine, name, None)
    }

    /// Loads a shared library for modules that are added from now on. A name with no directory is
    /// searched for as the OS does.
    ///
    /// The file may also be a linker script that names libraries, or a static archive. Each later module takes
    /// the members that it needs from that, unless another module has them already.
    ///
    /// ```
    /// let missing = unsafe { orcjit::Jit::new()?.load_library("no-such-library") };
    /// assert!(matches!(missing, Err(orcjit::Error::Library { .. })));
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Library`], with the loader's reason, or [`Error::Format`] for a damaged archive.
    ///
    /// # Safety
    /// The library's constructors run now, and its destructors when the JIT and its modules are
    /// gone. Both must be sound to run.
    pub unsafe fn load_library(&self, path: impl AsRef<Path>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.engine.load_library(path.as_ref()) }.inspect(|()| self.find_library_routines())
    }

    /// As [`load_library`](Self::load_library), for the library that a linker would take for `-lNAME`. It is
    /// looked for in each [`library_dir`](JitBuilder::library_dir), and then where the system keeps libraries.
    ///
    /// ```
    /// unsafe { orcjit::Jit::new()?.link_library("m")? };
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`load_library`](Self::load_library).
    ///
    /// # Safety
    /// As for [`load_library`](Self::load_library).
    pub unsafe fn link_library(&self, name: &str) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.engine.link_library(name) }.inspect(|()| self.find_library_routines())
    }

    pub(super) fn find_library_routines(&self) {
        if let Some(routines) = &self.compiler.vector_routines {
            let found = self.engine.library_routines();
            routines.lock().merge(&found);
        }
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
    ///
    /// ```
    /// let host = orcjit::Jit::new()?.host();
    /// println!("{} with LLVM {}", host.cpu, host.llvm_version);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn host(&self) -> Host {
        Host::new(self.target())
    }

    /// How many modules are loaded, and the memory that they take.
    ///
    /// ```
    /// let jit = orcjit::Jit::new()?;
    /// let module = jit.add_ir("n.ll", "@n = global i64 0")?;
    /// assert_eq!(jit.stats().modules, 1);
    /// drop(module);
    /// assert_eq!(jit.stats().modules, 0);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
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
