//! A module that has been added.

use std::ffi::{OsStr, c_char};
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::api::abi::{FunctionType, Signature, signature};
use crate::api::function::Function;
use crate::api::info::Report;
use crate::api::symbol::Symbol;
use crate::base::error::{Error, Result};
use crate::modules::{Export, Handle, Warning, thunks};
use crate::prepare::interface;
use crate::runtime::arguments::Arguments;
use crate::runtime::panics;
use crate::sys;

/// Code that is linked and in memory.
///
/// It unloads when this, its clones, its [`Function`]s, the modules that link to it and its
/// pending thread-local destructors are all gone. They may go in any order, and so may the
/// [`Jit`](crate::Jit).
///
/// ```
/// let module = orcjit::Jit::new()?.add_ir("one.ll", "define i32 @one() { ret i32 1 }")?;
/// let one = module.function::<unsafe extern "C" fn() -> i32>("one")?;
/// drop(module);
/// assert_eq!(unsafe { one.call() }, 1);
/// # Ok::<(), orcjit::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a module unloads when it is dropped"]
pub struct JitModule(pub(crate) Handle);

impl JitModule {
    /// The name that it was added under.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Looks up a function, and checks `F` against its IR. Objects carry no types to check.
    ///
    /// Narrow integers and `bool` arrive whole, however the IR extends them. Where that takes a
    /// thunk, [`Function::as_raw`] is the thunk's address, and not [`address`](Self::address).
    ///
    /// ```
    /// let module = orcjit::Jit::new()?.add_ir("m.ll", "define i32 @same(i32 %n) { ret i32 %n }")?;
    /// assert_eq!(unsafe { module.function::<unsafe extern "C" fn(i32) -> i32>("same")?.call(4) }, 4);
    /// assert!(module.function::<unsafe extern "C" fn(f32) -> f32>("same").is_err());
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// - As [`address`](Self::address).
    /// - [`Error::Signature`] if the name has another type, or is data.
    /// - [`Error::MissingFeatures`] if the function needs more than this CPU has.
    /// - [`Error::ConstructorsPending`] while this module, or one that it links to, has constructors or
    ///   ifuncs that [`run_constructors`](Self::run_constructors) has not run.
    pub fn function<F: Signature>(&self, name: &str) -> Result<Function<F>> {
        self.function_as(name, F::RESULT, F::PARAMETERS)
    }

    /// Checks a function against these types, which `F` must have or be cast to.
    pub(super) fn function_as<F: FunctionType>(
        &self,
        name: &str,
        result: &str,
        parameters: &[&str],
    ) -> Result<Function<F>> {
        let requested = || signature(result, parameters);
        let accepts = |prototype: &str| interface::accepts(prototype, result, parameters);
        let contract = self.callable(name, accepts, requested)?.contract.as_ref();
        let mut function = self.handle::<F>(name)?;
        if interface::needs_extending(sys::HOST, contract, result, parameters) {
            let ir = thunks::call_extending(result, parameters, function.pointer.address());
            function.pointer = F::at(self.0.thunk(name, ir)?);
        }
        Ok(function)
    }

    /// As [`function`](Self::function), but `F` is not checked, so it may have structs and vectors.
    /// Whoever calls the function vouches that the IR passes them as the C ABI does. That includes
    /// the `signext` or `zeroext` of a narrow integer, since no thunk is made.
    ///
    /// ```
    /// #[repr(C)]
    /// struct Pair(u32, u32);
    /// let module = orcjit::Jit::new()?.add_ir("m.ll", "define i32 @first(i64 %pair) { %n = trunc i64 %pair to i32  ret i32 %n }")?;
    /// let first = module.function_unchecked::<unsafe extern "C" fn(Pair) -> u32>("first")?;
    /// assert_eq!(unsafe { first.call(Pair(1, 2)) }, 1);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`function`](Self::function), but any function's type is accepted.
    pub fn function_unchecked<F: FunctionType>(&self, name: &str) -> Result<Function<F>> {
        self.callable(name, |_| true, || "a function".into())?;
        self.handle(name)
    }

    /// The address of a function or a global. Nothing is checked, and it keeps nothing loaded.
    ///
    /// ```
    /// let module = orcjit::Jit::new()?.add_ir("n.ll", "@n = global i64 7")?;
    /// assert_eq!(unsafe { *(module.address("n")? as *const i64) }, 7);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotFound`] if the module does not export the name. A lazy module compiles it now, so there
    /// also [`Error::Compile`], or any error of linking.
    pub fn address(&self, name: &str) -> Result<usize> {
        self.0.address(name.as_bytes())
    }

    /// The functions and variables that [`address`](Self::address) finds, sorted by name. A lazy module
    /// compiles them all first.
    ///
    /// ```
    /// let module = orcjit::Jit::new()?.add_ir("m.ll", "@n = global i64 0  define void @f() { ret void }")?;
    /// let symbols = module.symbols()?;
    /// assert_eq!(symbols.iter().map(|symbol| symbol.name()).collect::<Vec<_>>(), ["f", "n"]);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only in a lazy module, as a lookup there.
    pub fn symbols(&self) -> Result<Vec<Symbol>> {
        self.0.compile_exports()?;
        // A thread-local variable has no one address.
        let exports = self.0.exports().iter().filter(|export| !export.name.starts_with(b"__emutls_"));
        exports.map(|export| Ok(Symbol::new(&export.name, self.0.range_of(export)?, self.clone()))).collect()
    }

    /// A read-only section as it was linked, by the name that the object format gives it. On every
    /// platform, `.llvm_stackmaps` finds LLVM's stack maps, one table for each input that has any.
    ///
    /// A lazy module is many objects, so it only has the sections that its IR puts variables in by name.
    /// A module with stack maps is never lazy.
    ///
    /// ```
    /// let ir = r#"declare void @llvm.experimental.stackmap(i64, i32, ...)
    ///     define void @f() { call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)  ret void }"#;
    /// let module = orcjit::Jit::new()?.add_ir("m.ll", ir)?;
    /// assert_eq!(module.section(".llvm_stackmaps").unwrap()[0], 3, "the format's version");
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn section(&self, name: &str) -> Option<&[u8]> {
        self.0.section(name.as_bytes())
    }

    /// What compiling and linking this has taken so far.
    ///
    /// ```
    /// let report = orcjit::Jit::new()?.add_ir("f.ll", "define void @f() { ret void }")?.report();
    /// println!("{} bytes, after {:?} in the code generator", report.size, report.generate);
    /// assert_eq!((report.llvm_functions, report.cached), (1, false));
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn report(&self) -> Report {
        Report::of(&self.0)
    }

    /// The ways in which this will not behave as the same code would in an executable.
    ///
    /// ```
    /// let module = orcjit::Jit::new()?.add_ir("m.ll", "define ptr @malloc(i64 %size) { ret ptr null }")?;
    /// for warning in module.warnings() {
    ///     eprintln!("warning: {warning}");
    /// }
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    pub fn warnings(&self) -> Vec<Warning> {
        self.0.warnings()
    }

    /// Optimises these functions of a [tiered](crate::JitBuilder::tiered) module, and all of the module that
    /// they can reach, whether or not they are hot. They are swapped in before this returns. A lazy module
    /// compiles them, and any other has nothing left to do.
    ///
    /// ```
    /// let jit = orcjit::Jit::builder().tiered(true).build()?;
    /// let module = jit.add_ir("m.ll", "define void @f() { ret void }  define void @g() { ret void }")?;
    /// module.optimize(["f"])?;
    /// assert_eq!(module.report().optimized_functions, 1);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`address`](Self::address), and any error of compiling or linking, after which the quick code stays.
    pub fn optimize(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let symbol = |name: &str| {
            let export = self.0.require(name.as_bytes())?;
            self.0.range_of(export).map(|_| export.name.clone())
        };
        self.0.optimize(Some(names.into_iter().map(|name| symbol(name.as_ref())).collect::<Result<_>>()?))
    }

    /// As [`optimize`](Self::optimize), for every function.
    ///
    /// # Errors
    /// Any error of compiling or linking, after which the quick code stays.
    pub fn optimize_all(&self) -> Result<()> {
        self.0.compile_exports()?;
        self.0.optimize(None)
    }

    /// Returns once the functions of a [tiered](crate::JitBuilder::tiered) module that are hot by now have been
    /// swapped in. The caller's thread helps with those that are still queued.
    ///
    /// # Errors
    /// Why a hot function could not be optimised, if there has been one since the last call. It keeps its
    /// quick code.
    pub fn wait_for_optimizer(&self) -> Result<()> {
        self.0.wait_for_optimizer()
    }

    /// Resolves ifuncs and runs constructors, first those of the modules that this links to, and
    /// each module's once. Their destructors will run when they unload, or when the process exits.
    ///
    /// ```
    /// let module = orcjit::Jit::new()?.add_ir("n.ll", "
    ///     @n = global i32 0
    ///     @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @init, ptr null }]
    ///     define void @init() { store i32 5, ptr @n  ret void }")?;
    /// unsafe { module.run_constructors()? };
    /// assert_eq!(unsafe { *(module.address("n")? as *const i32) }, 5);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unavailable`] in a child whose parent forked while another thread was running them.
    ///
    /// # Safety
    /// The constructors, and later the destructors, must be sound to run.
    pub unsafe fn run_constructors(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        panics::resume_after(|| unsafe { self.0.start(Arguments::of_process()) })
    }

    /// Runs the constructors and then `main`, and returns its status. The first of `arguments` is
    /// the program's name.
    ///
    /// ```
    /// let module = orcjit::Jit::new()?.add_ir("argc.ll", "define i32 @main(i32 %argc, ptr %argv) { ret i32 %argc }")?;
    /// assert_eq!(unsafe { module.run_main(["argc", "one", "two"])? }, 3);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`function`](Self::function) for `main`, and as [`run_constructors`](Self::run_constructors).
    ///
    /// # Safety
    /// The whole program must be sound to run in this process. It may end it by calling `exit`.
    pub unsafe fn run_main(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<i32> {
        type Main = unsafe extern "C-unwind" fn(i32, *const *const c_char, *const *const c_char) -> i32;
        let main = self.callable(
            "main",
            |signature| main_status_mask(signature).is_some(),
            || "i32 (i32, ptr)".into(),
        )?;
        let mask =
            main.contract.as_ref().and_then(|contract| main_status_mask(&contract.prototype())).unwrap_or(-1);
        let arguments = Arc::new(Arguments::new(arguments));
        self.0.keep_alive(Arc::clone(&arguments) as _);
        // No constructor runs if a lazy `main` cannot be compiled.
        self.address("main")?;
        // SAFETY: the caller's promise. `main` may ignore its arguments, and `mask` discards what
        // it does not return.
        unsafe {
            panics::resume_after(|| self.0.start(&arguments))?;
            Ok(self.handle::<Main>("main")?.call(arguments.count(), arguments.vector(), sys::environment())
                & mask)
        }
    }

    fn callable(
        &self,
        name: &str,
        accepts: impl Fn(&str) -> bool,
        requested: impl Fn() -> String,
    ) -> Result<&Export> {
        let export = self.0.require(name.as_bytes())?;
        let mismatch = |defined: &str| {
            Err(Error::Signature {
                symbol: name.to_owned(),
                defined: defined.to_owned(),
                requested: requested(),
                called_in: None,
            })
        };
        match &export.contract {
            Some(contract) if !accepts(&contract.prototype()) => mismatch(&contract.prototype()),
            Some(contract) if !contract.lacking.is_empty() => Err(Error::MissingFeatures {
                symbol: name.to_owned(),
                features: contract.lacking.split(',').map(Into::into).collect(),
            }),
            None if !export.is_code => mismatch("data"),
            _ => Ok(export),
        }
    }

    fn handle<F: FunctionType>(&self, name: &str) -> Result<Function<F>> {
        if !self.0.is_ready() {
            return Err(Error::ConstructorsPending { module: self.name().to_owned() });
        }
        let address = NonZeroUsize::new(self.address(name)?)
            .ok_or_else(|| Error::link(self.name(), "a function is at address 0"))?;
        Ok(Function { pointer: F::at(address), module: self.0.clone() })
    }
}

/// The bits of the result register that a `main` with this signature defines.
fn main_status_mask(signature: &str) -> Option<i32> {
    let (result, parameters) = signature.split_once(' ')?;
    let known = ["()", "(...)", "(i32)", "(i32, ptr)", "(i32, ptr, ptr)"];
    let mask = match result {
        "void" => 0,
        "i1" | "i8" => 0xff,
        "i16" => 0xffff,
        "i32" | "i64" => -1,
        _ => return None,
    };
    known.contains(&parameters).then_some(mask)
}

impl fmt::Debug for JitModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JitModule").field(&self.name()).finish()
    }
}
