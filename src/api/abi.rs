//! The Rust types that can cross into JIT'd code, and the IR types that they stand for.

use std::ptr::NonNull;

/// A type that is passed and returned as one IR value.
///
/// Implement it for your own `#[repr(transparent)]` types and field-less `#[repr(u32)]` enums:
///
/// ```
/// #[repr(transparent)]
/// struct Handle(u64);
///
/// unsafe impl orcjit::Abi for Handle {
///     const IR: &'static str = <u64 as orcjit::Abi>::IR;
/// }
/// ```
///
/// # Safety
/// `extern "C"` functions pass and return the type as they do the one whose `IR` it takes.
#[diagnostic::on_unimplemented(note = "for a struct or a vector, use `JitModule::function_unchecked`")]
pub unsafe trait Abi {
    /// The IR type, with the extension that a narrow integer gets: `i32`, `i8 signext`.
    const IR: &'static str;
}

macro_rules! abi {
    ($($ir:literal: $([$($generic:ident),*] $ty:ty),+;)*) => {$($(
        // SAFETY: this is how rustc lowers the type in an `extern "C"` signature.
        unsafe impl<$($generic),*> Abi for $ty {
            const IR: &'static str = $ir;
        }
    )+)*};
}

abi! {
    "void": [] ();
    "i1 zeroext": [] bool;
    "i8 signext": [] i8;
    "i8 zeroext": [] u8;
    "i16 signext": [] i16;
    "i16 zeroext": [] u16;
    "i32": [] i32, [] u32;
    "i64": [] i64, [] u64, [] isize, [] usize;
    "float": [] f32;
    "double": [] f64;
    "ptr": [T] *const T, [T] *mut T, [T] NonNull<T>, [T] Option<NonNull<T>>;
}

// On Windows, Rust passes these in memory and IR in two registers.
#[cfg(not(windows))]
abi! {
    "i128": [] i128, [] u128;
}

/// An `extern "C"` or `extern "C-unwind"` function pointer with up to 16 parameters.
pub trait HostFunction: sealed::HostFunction {}

/// An `unsafe extern "C"` or `unsafe extern "C-unwind"` function pointer with up to 16 parameters.
pub trait FunctionType: HostFunction + sealed::FunctionType {}

/// A [`FunctionType`] whose parameters and result are all [`Abi`].
pub trait Signature: FunctionType + sealed::Signature {}

/// A closure for [`Jit::define_closure`](crate::Jit::define_closure): `Fn + Send + Sync + 'static`,
/// with up to 16 parameters that are [`Abi`], and a result that is [`Abi`] and [`Default`].
pub trait HostClosure<Arguments>: sealed::HostClosure<Arguments> {}

pub(crate) mod sealed {
    pub trait HostFunction: Copy + Send + Sync {
        fn address(self) -> usize;
    }

    pub trait FunctionType {
        fn at(address: std::num::NonZeroUsize) -> Self;
    }

    pub trait Signature {
        const RESULT: &'static str;
        const PARAMETERS: &'static [&'static str];
    }

    pub trait HostClosure<Arguments>: Send + Sync + 'static {
        const RESULT: &'static str;
        const PARAMETERS: &'static [&'static str];
        /// An `extern "C"` function that takes the closure's address, and then its arguments.
        fn entry() -> usize;
    }
}

/// Invokes a macro with each list of parameters, from 16 down to none.
macro_rules! for_each_arity {
    ($macro:ident) => {
        $crate::api::abi::for_each_arity!($macro; a A b B c C d D e E f F g G h H i I j J k K l L m M n N o O p P);
    };
    ($macro:ident;) => {
        $macro!();
    };
    ($macro:ident; $first:ident $First:ident $($value:ident $ty:ident)*) => {
        $macro!($first: $First $(, $value: $ty)*);
        $crate::api::abi::for_each_arity!($macro; $($value $ty)*);
    };
}
pub(crate) use for_each_arity;

macro_rules! pointer {
    ($pointer:ty; $($ty:ident),*) => {
        abi! { "ptr": [R $(, $ty)*] $pointer, [R $(, $ty)*] Option<$pointer>; }
        impl<R, $($ty),*> HostFunction for $pointer {}
        impl<R, $($ty),*> sealed::HostFunction for $pointer {
            fn address(self) -> usize {
                self as usize
            }
        }
    };
}

macro_rules! function_type {
    ($abi:literal; $($ty:ident),*) => {
        pointer!(extern $abi fn($($ty),*) -> R; $($ty),*);
        pointer!(unsafe extern $abi fn($($ty),*) -> R; $($ty),*);
        impl<R, $($ty),*> FunctionType for unsafe extern $abi fn($($ty),*) -> R {}
        impl<R, $($ty),*> sealed::FunctionType for unsafe extern $abi fn($($ty),*) -> R {
            fn at(address: std::num::NonZeroUsize) -> Self {
                // SAFETY: it is not null, and whoever calls it must vouch for the rest.
                unsafe { std::mem::transmute::<usize, Self>(address.get()) }
            }
        }
        impl<R: Abi, $($ty: Abi),*> Signature for unsafe extern $abi fn($($ty),*) -> R {}
        impl<R: Abi, $($ty: Abi),*> sealed::Signature for unsafe extern $abi fn($($ty),*) -> R {
            const RESULT: &'static str = R::IR;
            const PARAMETERS: &'static [&'static str] = &[$($ty::IR),*];
        }
    };
}

macro_rules! variadic {
    () => {};
    ($($ty:ident),+) => {
        pointer!(unsafe extern "C" fn($($ty),+, ...) -> R; $($ty),+);
    };
}

macro_rules! arity {
    ($($value:ident: $ty:ident),*) => {
        function_type!("C"; $($ty),*);
        function_type!("C-unwind"; $($ty),*);
        variadic!($($ty),*);

        impl<Z: sealed::HostClosure<($($ty,)*)>, $($ty),*> HostClosure<($($ty,)*)> for Z {}
        impl<Z, R: Abi + Default, $($ty: Abi),*> sealed::HostClosure<($($ty,)*)> for Z
        where
            Z: Fn($($ty),*) -> R + Send + Sync + 'static,
        {
            const RESULT: &'static str = R::IR;
            const PARAMETERS: &'static [&'static str] = &[$($ty::IR),*];
            fn entry() -> usize {
                extern "C" fn entry<Z: Fn($($ty),*) -> R, R: Default, $($ty),*>(closure: &Z, $($value: $ty),*) -> R {
                    crate::runtime::panics::catch(|| closure($($value),*))
                }
                entry::<Z, R, $($ty),*> as *const () as usize
            }
        }
    };
}

for_each_arity!(arity);
