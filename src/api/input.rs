//! What can be added to a JIT.

use std::borrow::Cow;
use std::fmt;
use std::iter;
use std::path::PathBuf;

use inkwell::targets::{TargetData, TargetTriple};

use crate::base::error::{Error, Result};
use crate::ffi::reader::ModuleView;
use crate::ffi::unchecked::UncheckedModule;
use crate::read::Payload;

/// A module that was built with inkwell. Only orcjit implements this, so that it can take a later
/// inkwell's modules too.
pub trait IrModule: sealed::IrModule {}

pub(super) mod sealed {
    pub trait IrModule {
        fn view(&self) -> super::ModuleView<'_>;
        fn set_target(&self, triple: &str, data_layout: &str);
    }
}

impl sealed::IrModule for inkwell::module::Module<'_> {
    fn view(&self) -> ModuleView<'_> {
        ModuleView::of_inkwell(self)
    }

    /// inkwell keeps a pointer to the layout's text, so only its own setter may change that.
    fn set_target(&self, triple: &str, data_layout: &str) {
        let old = self.get_data_layout().as_str().to_string_lossy().into_owned();
        let non_integral = old.split('-').filter(|part| part.starts_with("ni:"));
        let layout = iter::once(data_layout).chain(non_integral).collect::<Vec<_>>().join("-");
        self.set_triple(&TargetTriple::create(triple));
        self.set_data_layout(&TargetData::create(&layout).get_data_layout());
    }
}

impl IrModule for inkwell::module::Module<'_> {}

impl<M: IrModule> sealed::IrModule for &M {
    fn view(&self) -> ModuleView<'_> {
        M::view(self)
    }

    fn set_target(&self, triple: &str, data_layout: &str) {
        M::set_target(self, triple, data_layout);
    }
}

impl<M: IrModule> IrModule for &M {}

/// One input of [`Jit::add_all`](crate::Jit::add_all) or a [`Compiler`](crate::Compiler).
///
/// ```
/// use orcjit::{Input, Jit};
///
/// let module = Jit::new()?.add_all([Input::ir("a.ll", "@a = global i8 0"), Input::bytes("b", b"@b = global ptr null")])?;
/// assert_eq!(module.name(), "a.ll + b");
/// # Ok::<(), orcjit::Error>(())
/// ```
///
/// It borrows what it is made from:
///
/// ```compile_fail,E0505
/// let ir = String::new();
/// let input = orcjit::Input::ir("m.ll", &ir);
/// drop(ir);
/// orcjit::Jit::new().unwrap().add_all([input]);
/// ```
pub struct Input<'a>(Origin<'a>);

enum Origin<'a> {
    Memory(Cow<'a, str>, Payload<'a>),
    File(PathBuf),
    NullModule,
}

impl<'a> Input<'a> {
    /// IR as text or bitcode. `name` is for messages.
    pub fn ir(name: &'a str, ir: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(Origin::Memory(name.into(), Payload::Ir(ir.as_ref().into())))
    }

    /// An inkwell module, which is only read.
    pub fn module(module: &'a impl IrModule) -> Self {
        Self(Origin::Memory(module.view().name().into(), Payload::Module(module.view())))
    }

    /// An `LLVMModuleRef` from llvm-sys, melior or another version of inkwell. It is only read, and
    /// stays the caller's to dispose of.
    ///
    /// ```
    /// use orcjit::inkwell::llvm_sys::core::{LLVMContextCreate, LLVMContextDispose, LLVMModuleCreateWithNameInContext};
    ///
    /// unsafe {
    ///     let context = LLVMContextCreate();
    ///     let raw = LLVMModuleCreateWithNameInContext(c"empty".as_ptr(), context);
    ///     let module = orcjit::Jit::new()?.add_all([orcjit::Input::raw_module(raw)])?;
    ///     LLVMContextDispose(context);
    ///     assert_eq!(module.name(), "empty");
    /// }
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Safety
    /// `module` is null, which is an error when the input is used, or a module of the very LLVM library
    /// that orcjit is linked to. It lives, and no other thread uses its context, for as long as the input.
    pub unsafe fn raw_module<T>(module: *mut T) -> Self {
        // SAFETY: the caller's promise.
        let view = unsafe { ModuleView::of_raw(module.cast()) };
        Self(
            view.map_or(Origin::NullModule, |view| Origin::Memory(view.name().into(), Payload::Module(view))),
        )
    }

    /// An inkwell module that is given away, as it is to LLJIT. It is not verified, checked or copied:
    /// orcjit compiles it in its own context, and frees it. That context stays usable, and keeps its
    /// diagnostic handler, which is not called meanwhile.
    ///
    /// The module is still adapted to the target, so its code is the same as with [`Input::module`]. A cache,
    /// a compile process, a dump, lazy compilation and runtime libraries each need a copy, and make one.
    ///
    /// ```
    /// use orcjit::inkwell::context::Context;
    /// use orcjit::{Input, Jit};
    ///
    /// let context = Context::create();
    /// let (module, builder, i32) = (context.create_module("one"), context.create_builder(), context.i32_type());
    /// let function = module.add_function("one", i32.fn_type(&[], false), None);
    /// builder.position_at_end(context.append_basic_block(function, ""));
    /// builder.build_return(Some(&i32.const_int(1, false))).unwrap();
    ///
    /// let module = Jit::new()?.add_all([unsafe { Input::unchecked(module) }])?;
    /// assert_eq!(unsafe { module.function::<unsafe extern "C" fn() -> i32>("one")?.call() }, 1);
    /// # Ok::<(), orcjit::Error>(())
    /// ```
    ///
    /// # Safety
    /// - LLVM's verifier would accept the module, and LLVM can compile it. What [`Input::module`] refuses
    ///   may crash or hang here. If LLVM reports a fatal error, that is still an
    ///   [`Error::Compile`], but the context is then only fit to be dropped.
    /// - No execution engine owns the module. Nothing in it is used again, as by a builder that is still
    ///   positioned in it or a debug info builder that has yet to be dropped.
    /// - The input is used or dropped before the module's context is dropped.
    pub unsafe fn unchecked(module: inkwell::module::Module<'a>) -> Self {
        let name = ModuleView::of_inkwell(&module).name();
        // SAFETY: the caller's promise.
        Self(Origin::Memory(name.into(), Payload::Unchecked(unsafe { UncheckedModule::new(module) })))
    }

    /// A relocatable object, or a static archive. `name` is for messages.
    pub fn object(name: &'a str, object: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(Origin::Memory(name.into(), Payload::of_binary(object.as_ref().into())))
    }

    /// Text, bitcode, an object or an archive, whichever `bytes` turn out to be. `name` is for messages.
    pub fn bytes(name: &'a str, bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(Origin::Memory(name.into(), Payload::of(bytes.as_ref().into())))
    }

    /// A file of text, bitcode, an object or an archive. Its content tells which, not its extension.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Origin::File(path.into()))
    }

    pub(crate) fn open(self) -> Result<(Cow<'a, str>, Payload<'a>)> {
        match self.0 {
            Origin::Memory(name, payload) => Ok((name, payload)),
            Origin::NullModule => Err(Error::format("the raw module", "is a null pointer")),
            Origin::File(path) => Ok((path.to_string_lossy().into_owned().into(), Payload::of_file(&path)?)),
        }
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Origin::Memory(name, _) => f.debug_tuple("Input").field(name).finish(),
            Origin::NullModule => f.write_str("Input(null)"),
            Origin::File(path) => f.debug_tuple("Input").field(path).finish(),
        }
    }
}
