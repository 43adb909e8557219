//! A function that can be called.

use std::fmt;
use std::mem::transmute;

use crate::api::abi::{FunctionType, for_each_arity};
use crate::modules::Handle;
use crate::runtime::panics;

/// A function of a [`JitModule`](crate::JitModule), which it keeps loaded.
///
/// ```
/// let module = orcjit::Jit::new()?.add_ir("m.ll", "define i64 @twice(i64 %n) { %r = shl i64 %n, 1  ret i64 %r }")?;
/// let twice = module.function::<unsafe extern "C" fn(i64) -> i64>("twice")?;
/// assert_eq!(unsafe { [twice.call(1), twice.as_raw()(2)] }, [2, 4]);
/// # Ok::<(), orcjit::Error>(())
/// ```
///
/// A call is `unsafe`:
///
/// ```compile_fail,E0133
/// fn call(function: orcjit::Function<unsafe extern "C" fn()>) {
///     function.call()
/// }
/// ```
#[derive(Clone)]
pub struct Function<F> {
    pub(crate) pointer: F,
    pub(crate) module: Handle,
}

impl<F: FunctionType> Function<F> {
    /// The bare pointer. It may only be called while something keeps the module loaded.
    pub fn as_raw(&self) -> F {
        self.pointer
    }
}

impl<F: FunctionType> fmt::Debug for Function<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function")
            .field("address", &(self.pointer.address() as *const ()))
            .field("module", &self.module.name)
            .finish()
    }
}

/// A result of one or two bytes. A struct comes back in the same register as its only field, but
/// rustc assumes nothing about the register's other bits. That keeps a narrow integer right where
/// the lookup was unchecked, and so made no thunk.
#[repr(C)]
struct Unextended<R>(R);

macro_rules! call {
    ($($value:ident: $ty:ident),*) => {
        call!(@ "C"; $($value: $ty),*);
        call!(@ "C-unwind"; $($value: $ty),*);
    };
    (@ $abi:literal; $($value:ident: $ty:ident),*) => {
        impl<R, $($ty),*> Function<unsafe extern $abi fn($($ty),*) -> R> {
            /// Calls the function.
            ///
            /// # Safety
            /// The code is as unchecked as a C library's: it must be sound to run with these
            /// arguments. It may only unwind if its type is `"C-unwind"`.
            ///
            /// # Panics
            /// If a closure of [`Jit::define_closure`](crate::Jit::define_closure) panicked under
            /// this call, its panic continues here.
            #[inline]
            #[allow(clippy::too_many_arguments, reason = "they are the function's")]
            pub unsafe fn call(&self, $($value: $ty),*) -> R {
                type Pointer<R, $($ty),*> = unsafe extern $abi fn($($ty),*) -> R;
                // SAFETY: the caller's promise, and `self` keeps the code loaded. Each of our ABIs
                // returns a struct of one or two bytes where it returns such an integer.
                panics::resume_after(|| unsafe {
                    if const { matches!(size_of::<R>(), 1 | 2) } {
                        let pointer =
                            transmute::<Pointer<R, $($ty),*>, Pointer<Unextended<R>, $($ty),*>>(self.pointer);
                        pointer($($value),*).0
                    } else {
                        (self.pointer)($($value),*)
                    }
                })
            }
        }
    };
}

for_each_arity!(call);
