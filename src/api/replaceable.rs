//! Functions whose bodies can be swapped while other threads call them.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::api::abi::{Signature, signature};
use crate::api::function::Function;
use crate::base::error::{Error, Result};
use crate::modules::{Engine, Slot, thunks};

/// A function whose body can be swapped while other threads call it. It comes from
/// [`Jit::define_replaceable`](crate::Jit::define_replaceable) or
/// [`Jit::declare_replaceable`](crate::Jit::declare_replaceable).
///
/// Every call goes through one indirect jump, so handles and modules that were made before a
/// swap get the new body. It lives while this, its clones, its handles or its callers do. Functions
/// that only call themselves or each other are unloaded too.
///
/// ```
/// type F = unsafe extern "C" fn() -> i32;
/// let jit = orcjit::Jit::new()?;
/// let body = |n: i32| jit.add_ir("body", format!("define i32 @body() {{ ret i32 {n} }}"))?.function::<F>("body");
///
/// let answer = jit.define_replaceable("answer", body(1)?)?;
/// let ir = "declare i32 @answer()  define i32 @ask() { %r = call i32 @answer()  ret i32 %r }";
/// let ask = jit.add_ir("caller", ir)?.function::<F>("ask")?;
///
/// let old = answer.replace(body(2)?);
/// assert_eq!(unsafe { ask.call() }, 2);
/// // No call that began before the swap is still running.
/// unsafe { old.free() };
/// # Ok::<(), orcjit::Error>(())
/// ```
///
/// A body of another type is refused:
///
/// ```compile_fail,E0308
/// # use orcjit::{Function, Replaceable};
/// fn swap(slot: Replaceable<unsafe extern "C" fn() -> i32>, body: Function<unsafe extern "C" fn() -> f32>) {
///     let _ = slot.replace(body);
/// }
/// ```
#[derive(Clone)]
pub struct Replaceable<F> {
    entry: Function<F>,
    slot: Arc<Slot>,
}

pub(crate) fn define<F: Signature>(
    engine: &Arc<Engine>,
    name: &str,
    body: Option<Function<F>>,
) -> Result<Replaceable<F>> {
    define_as(engine, name, F::RESULT, F::PARAMETERS, body)
}

/// Defines a function with these types, which `F` must have or be cast to.
pub(super) fn define_as<F: Signature>(
    engine: &Arc<Engine>,
    name: &str,
    result: &str,
    parameters: &[&str],
    body: Option<Function<F>>,
) -> Result<Replaceable<F>> {
    let ir = thunks::jump_through_slot(result, parameters, body.is_none().then_some(name));
    let (module, slot) = engine.add_slot(name, &ir)?;
    let address =
        NonZeroUsize::new(module.address(b"entry")?).ok_or_else(|| Error::link(name, "it has no address"))?;
    let replaceable = Replaceable { entry: Function { pointer: F::at(address), module }, slot };
    drop(body.map(|body| replaceable.replace(body)));
    engine.namespace.define_in_module(
        name,
        address.get(),
        signature(result, parameters),
        &replaceable.entry.module,
    )?;
    Ok(replaceable)
}

impl<F: Signature> Replaceable<F> {
    /// A handle that always calls the current body.
    pub fn function(&self) -> Function<F> {
        self.entry.clone()
    }

    /// Makes every call that begins from now on run `body`, whose signature was checked when it
    /// was looked up. Calls that are under way finish in the old body, which stays loaded until it
    /// is [freed](Replaced::free) or this function goes.
    pub fn replace(&self, body: Function<F>) -> Replaced {
        let generation = self.slot.replace(&self.entry.module, &body.module, body.pointer.address());
        Replaced { slot: Arc::clone(&self.slot), generation }
    }
}

/// A body that has been replaced. If this is dropped, the body stays as long as its function.
#[must_use = "the old body stays loaded until it is freed"]
pub struct Replaced {
    slot: Arc<Slot>,
    generation: u64,
}

impl Replaced {
    /// Lets go of the old body. Its module unloads unless something else keeps it.
    ///
    /// # Safety
    /// Every call of the function that began before [`Replaceable::replace`] returned has ended,
    /// calls from JIT'd code included. To establish that, after `replace`, do one of these:
    ///
    /// - wait until each calling thread has been outside the function once, such as at the top of
    ///   its event loop, or has been joined;
    /// - take for writing a `RwLock` that callers hold for reading;
    /// - defer this call with an epoch scheme, such as crossbeam-epoch, in which callers are pinned.
    pub unsafe fn free(self) {
        self.slot.free(self.generation);
    }
}

impl<F: Signature> fmt::Debug for Replaceable<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Replaceable").field(&self.entry).finish()
    }
}

impl fmt::Debug for Replaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replaced").field("generation", &self.generation).finish()
    }
}
