//! A function that can be called.

use std::fmt;
use std::sync::Arc;

use crate::abi::{FunctionType, for_each_arity};
use crate::loaded::Loaded;
use crate::runtime::panics;

/// A function of a [`JitModule`](crate::JitModule), which it keeps loaded.
#[derive(Clone)]
pub struct Function<F> {
    pub(crate) pointer: F,
    pub(crate) module: Arc<Loaded>,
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
                // SAFETY: the caller's promise, and `self` keeps the code loaded.
                panics::resume_after(|| unsafe { (self.pointer)($($value),*) })
            }
        }
    };
}

for_each_arity!(call);
