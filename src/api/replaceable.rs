//! Functions whose bodies can be swapped while other threads call them.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::api::abi::Signature;
use crate::api::function::Function;
use crate::base::error::{Error, Result};
use crate::modules::Engine;
use crate::modules::LoadedModule;
use crate::modules::thunks;
use crate::sys::sync::Lock;

/// A function whose body can be swapped while other threads call it. It comes from
/// [`Jit::define_replaceable`](crate::Jit::define_replaceable).
///
/// Every call goes through one indirect jump, so handles and modules that were made before a
/// swap get the new body. It lives while this, its clones, its handles or its callers do. Like a
/// cycle of [`Arc`]s, replaceable functions whose current bodies call each other keep each other.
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
#[derive(Clone)]
pub struct Replaceable<F> {
    entry: Function<F>,
    /// The address of the pointer that `entry` jumps through.
    slot: usize,
    bodies: Arc<Lock<Bodies>>,
}

/// The current body, and the replaced ones that have not been freed, by their generation.
#[derive(Default)]
struct Bodies {
    modules: HashMap<u64, Arc<LoadedModule>>,
    current: u64,
}

pub(crate) fn define<F: Signature>(
    engine: &Arc<Engine>,
    name: &str,
    body: Function<F>,
) -> Result<Replaceable<F>> {
    let module = engine.add_thunk(name, &thunks::jump_through_slot(F::RESULT, F::PARAMETERS))?;
    let address =
        NonZeroUsize::new(module.address(b"entry")?).ok_or_else(|| Error::link(name, "it has no address"))?;
    let bodies = Arc::<Lock<Bodies>>::default();
    module.keep_alive(Arc::clone(&bodies) as _);
    let replaceable = Replaceable {
        slot: module.address(b"slot")?,
        entry: Function { pointer: F::at(address), module },
        bodies,
    };
    drop(replaceable.replace(body));
    engine.namespace.define_in_module(name, address.get(), &replaceable.entry.module)?;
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
        let mut bodies = self.bodies.lock();
        let generation = bodies.current;
        bodies.current += 1;
        bodies.modules.insert(generation + 1, body.module);
        // SAFETY: the slot is an aligned pointer of `entry`'s module, which only reads it atomically.
        unsafe { AtomicUsize::from_ptr(self.slot as *mut usize) }.store(body.pointer.address(), SeqCst);
        Replaced { bodies: Arc::clone(&self.bodies), generation }
    }
}

/// A body that has been replaced. If this is dropped, the body stays as long as its function.
#[must_use = "the old body stays loaded until it is freed"]
pub struct Replaced {
    bodies: Arc<Lock<Bodies>>,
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
        // The lock is released first: the module's destructors may replace the function again.
        let body = self.bodies.lock().modules.remove(&self.generation);
        drop(body);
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
