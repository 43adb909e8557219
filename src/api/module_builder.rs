//! Options for one module.

use std::fmt;
use std::sync::Arc;

use super::builder::OptLevel;
use super::input::Input;
use super::jit::Jit;
use super::module::JitModule;
use crate::base::error::Result;
use crate::modules::Recipe;

/// Options for one module, from [`Jit::module`]. What is not set is as the JIT has it, and the module
/// shares the JIT's names like any other.
///
/// ```
/// use orcjit::{Input, Jit};
///
/// static LIMIT: i64 = 7;
/// let ir = "@limit = external global i64  define i64 @get() { %n = load i64, ptr @limit  ret i64 %n }";
///
/// let jit = Jit::new()?;
/// let quick = jit.module().opt_level(0).resolver(|name| (name == "limit").then_some((&raw const LIMIT).cast()));
/// let get = quick.add(Input::ir("get.ll", ir))?.function::<unsafe extern "C" fn() -> i64>("get")?;
/// assert_eq!(unsafe { get.call() }, 7);
/// # Ok::<(), orcjit::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ModuleBuilder<'j> {
    pub(super) jit: &'j Jit,
    pub(super) recipe: Recipe,
}

impl ModuleBuilder<'_> {
    /// As [`JitBuilder::opt_level`](crate::JitBuilder::opt_level).
    pub fn opt_level(mut self, level: impl OptLevel) -> Self {
        self.recipe.options.level = level.number();
        self
    }

    /// As [`JitBuilder::passes`](crate::JitBuilder::passes).
    pub fn passes(mut self, passes: &str) -> Self {
        self.recipe.options.passes = Some(passes.to_owned());
        self
    }

    /// Is asked first for each name that the module uses and does not define. `None` leaves the name to
    /// the [usual search](Jit). Whoever runs the module's code vouches for the addresses.
    ///
    /// It runs under none of the JIT's locks, and may use the JIT. A lazy module keeps it, and asks it
    /// for the code generator's own helpers, such as `memcpy`, when a lookup compiles their caller. With
    /// [`vector_math`](crate::JitBuilder::vector_math), it is also asked for each of libm's functions that has
    /// a vector routine.
    pub fn resolver(mut self, resolver: impl Fn(&str) -> Option<*const ()> + Send + Sync + 'static) -> Self {
        self.recipe.sources.resolver = Some(Arc::new(resolver));
        self
    }

    /// Compiles and links one input.
    ///
    /// # Errors
    /// As [`add_all`](Self::add_all).
    #[expect(clippy::should_implement_trait, reason = "it adds a module, as the JIT's methods do")]
    pub fn add(self, input: Input<'_>) -> Result<JitModule> {
        self.add_all([input])
    }

    /// Links several inputs into one module.
    ///
    /// # Errors
    /// As [`Jit::add_all`]. Also [`Error::Option`](crate::Error::Option) for a level or a pipeline that
    /// does not exist, and [`Error::Define`](crate::Error::Define) if the resolver gives a null address.
    pub fn add_all<'a>(mut self, inputs: impl IntoIterator<Item = Input<'a>>) -> Result<JitModule> {
        let Jit { engine, compiler, inlinables, .. } = self.jit;
        if self.recipe.options != *compiler.options {
            compiler.dispatcher.check(&self.recipe.options)?;
        }
        let inputs = inputs.into_iter().map(Input::open).collect::<Result<Vec<_>>>()?;
        self.recipe.sources.inlinables = inlinables.lock().clone();
        self.jit.offer_vector_routines(&mut self.recipe);
        engine.add(&inputs, &self.recipe).map(JitModule)
    }
}

impl fmt::Debug for ModuleBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModuleBuilder").field("options", &self.recipe.options).finish_non_exhaustive()
    }
}
