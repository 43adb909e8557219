//! The Rust types that can cross into JIT'd code, and the IR types that they stand for.

use std::fmt;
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

abi! {
    "ptr": [T] &T, [T] &mut T, [T] Option<&T>, [T] Option<&mut T>;
}

/// An `extern "C"` or `extern "C-unwind"` function pointer, for [`Jit::define`](crate::Jit::define).
///
/// Its parameters may be references, and have lifetimes. Rust cannot name all such types in a bound,
/// so any other pointer passes for one too, and `define` refuses it. A function must be cast to a pointer:
///
/// ```compile_fail,E0277
/// extern "C" fn next(n: u64) -> u64 { n + 1 }
/// orcjit::Jit::new().unwrap().define("next", next);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `extern \"C\"` function pointer",
    note = "cast a function to a pointer: `name as extern \"C\" fn(_, _) -> _`, with a `_` for each parameter",
    note = "for a closure use `Jit::define_closure`, and for an address `Jit::define_data(name, address as *const ())`"
)]
pub trait HostFunction: sealed::HostFunction {}

#[diagnostic::do_not_recommend]
impl<F: fmt::Pointer + Copy + Send + Sync> HostFunction for F {}
#[diagnostic::do_not_recommend]
impl<F: fmt::Pointer + Copy + Send + Sync> sealed::HostFunction for F {}

/// An `unsafe extern "C"` or `unsafe extern "C-unwind"` function pointer with up to 16 parameters.
///
/// The first parameter may be a reference with an elided lifetime, and so may any of up to three. For
/// other lifetimes write `'static`, or `_` for the whole parameter. The type must say `unsafe`:
///
/// ```compile_fail,E0277
/// # let module: orcjit::JitModule = unimplemented!();
/// module.function_unchecked::<extern "C" fn()>("f");
/// ```
#[diagnostic::on_unimplemented(
    message = "a JIT'd function cannot be looked up as `{Self}`",
    note = "write `unsafe extern \"C\" fn(..)`, with `unsafe`",
    note = "for a parameter with an elided lifetime, such as `*mut Scope<'_>`, write `_` or a named lifetime"
)]
pub trait FunctionType: HostFunction + sealed::FunctionType {}

#[diagnostic::do_not_recommend]
impl<F: HostFunction + sealed::FunctionType> FunctionType for F {}

/// A [`FunctionType`] whose parameters and result are all [`Abi`].
///
/// ```compile_fail,E0277
/// # let module: orcjit::JitModule = unimplemented!();
/// module.function::<unsafe extern "C" fn((u64, u64))>("f");
/// ```
///
/// ```compile_fail,E0277
/// # let module: orcjit::JitModule = unimplemented!();
/// module.function::<unsafe extern "C" fn(*mut std::str::Chars<'_>)>("f");
/// ```
#[diagnostic::on_unimplemented(
    message = "a JIT'd function cannot be checked against `{Self}`",
    note = "write `unsafe extern \"C\" fn(..)`, with `unsafe`",
    note = "for a parameter with an elided lifetime, such as `*mut Scope<'_>`, write `_` or a named lifetime",
    note = "each parameter and the result must be `Abi`; for a struct or a vector, use `JitModule::function_unchecked`"
)]
pub trait Signature: FunctionType + sealed::Signature {}

#[diagnostic::do_not_recommend]
impl<F: FunctionType + sealed::Signature> Signature for F {}

/// A closure for [`Jit::define_closure`](crate::Jit::define_closure): `Fn + Send + Sync + 'static`,
/// with up to 16 parameters that are [`Abi`], and a result that is [`Abi`] and [`Default`].
#[diagnostic::on_unimplemented(
    note = "the closure must be `Fn + Send + Sync + 'static`, and name the type of each parameter, which must be `Abi`",
    note = "its result must be `Abi` and `Default`; `Jit::define_unwinding_closure` needs no default"
)]
pub trait HostClosure<Arguments>: sealed::HostClosure<Arguments> {}

/// A closure for [`Jit::define_unwinding_closure`](crate::Jit::define_unwinding_closure). It is like a
/// [`HostClosure`], but its result needs no default.
#[diagnostic::on_unimplemented(
    note = "the closure must be `Fn + Send + Sync + 'static`, and name the type of each parameter, which must be `Abi`"
)]
pub trait UnwindingClosure<Arguments>: sealed::UnwindingClosure<Arguments> {}

pub(crate) mod sealed {
    pub trait HostFunction: std::fmt::Pointer + Copy + Send + Sync {}

    pub trait FunctionType {
        fn at(address: std::num::NonZeroUsize) -> Self;
        fn address(self) -> usize;
    }

    pub trait Signature {
        const RESULT: &'static str;
        const PARAMETERS: &'static [&'static str];
    }

    /// No type implements this. If only one impl could match a type with an elided lifetime, rustc would
    /// choose it and then complain that it "is not general enough". With the two impls below there is
    /// always a second to choose from, so it finds that none matches, and prints our advice.
    pub trait Decoy {}

    impl<T: Decoy> FunctionType for T {
        fn at(_: std::num::NonZeroUsize) -> Self {
            unreachable!()
        }
        fn address(self) -> usize {
            unreachable!()
        }
    }

    impl<T: Decoy> Signature for T {
        const RESULT: &'static str = "";
        const PARAMETERS: &'static [&'static str] = &[];
    }

    pub trait UnwindingClosure<Arguments>: Send + Sync + 'static {
        const RESULT: &'static str;
        const PARAMETERS: &'static [&'static str];
        /// An `extern "C-unwind"` function that takes the closure's address, and then its arguments.
        fn unwinding_entry() -> usize;
    }

    pub trait HostClosure<Arguments>: UnwindingClosure<Arguments> {
        /// As `unwinding_entry`, but it catches a panic.
        fn entry() -> usize;
    }
}

/// A signature as an export's contract spells it.
pub(crate) fn signature(result: &str, parameters: &[&str]) -> String {
    format!("{result} ({})", parameters.join(", "))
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

/// Makes `fn($parameters) -> R` a [`FunctionType`]. Each parameter comes with the type whose `Abi` it has.
macro_rules! function_type {
    ([$($generic:ident),*] [$($checked:ident),*] $($parameter:ty => $lowered:ty,)*) => {
        function_type!(@ unsafe extern "C" fn($($parameter),*) -> R; [$($generic),*] [$($checked),*] $($lowered),*);
        function_type!(@ unsafe extern "C-unwind" fn($($parameter),*) -> R; [$($generic),*] [$($checked),*] $($lowered),*);
    };
    (@ $pointer:ty; [$($generic:ident),*] [$($checked:ident),*] $($lowered:ty),*) => {
        #[allow(coherence_leak_check, reason = "`fn(&A)` and `fn(A)` are distinct types for every `A`")]
        impl<R, $($generic),*> sealed::FunctionType for $pointer {
            fn at(address: std::num::NonZeroUsize) -> Self {
                // SAFETY: it is not null, and whoever calls it must vouch for the rest.
                unsafe { std::mem::transmute::<usize, Self>(address.get()) }
            }
            fn address(self) -> usize {
                self as usize
            }
        }
        #[allow(coherence_leak_check, reason = "as above")]
        impl<R: Abi, $($generic),*> sealed::Signature for $pointer where $($checked: Abi),* {
            const RESULT: &'static str = R::IR;
            const PARAMETERS: &'static [&'static str] = &[$(<$lowered>::IR),*];
        }
    };
}

/// Invokes `function_type!` with each of the first list's parameters by value, by `&` and by `&mut`, and
/// with those of the second list by value. An elided lifetime makes a type of its own, which no
/// generic parameter can stand for.
macro_rules! with_references {
    ($generics:tt [$($checked:ident)*] [$($parameter:ty => $lowered:ty,)*] [] [$($rest:ident)*]) => {
        function_type!($generics [$($checked,)* $($rest,)* R] $($parameter => $lowered,)* $($rest => $rest,)*);
    };
    ($generics:tt [$($checked:ident)*] [$($done:tt)*] [$next:ident $($later:ident)*] $rest:tt) => {
        with_references!($generics [$($checked)* $next] [$($done)* $next => $next,] [$($later)*] $rest);
        with_references!($generics [$($checked)*] [$($done)* &$next => *const (),] [$($later)*] $rest);
        with_references!($generics [$($checked)*] [$($done)* &mut $next => *const (),] [$($later)*] $rest);
    };
}

macro_rules! function_types {
    ($($a:ident $($b:ident $($c:ident)?)?)?) => {
        with_references!([$($a $(, $b $(, $c)?)?)?] [] [] [$($a $($b $($c)?)?)?] []);
    };
    ($first:ident $($rest:ident)*) => {
        with_references!([$first $(, $rest)*] [] [] [$first] [$($rest)*]);
    };
}

macro_rules! pointer {
    ($pointer:ty; $($ty:ident),*) => {
        abi! { "ptr": [R $(, $ty)*] $pointer, [R $(, $ty)*] Option<$pointer>; }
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
        function_types!($($ty)*);
        pointer!(extern "C" fn($($ty),*) -> R; $($ty),*);
        pointer!(extern "C-unwind" fn($($ty),*) -> R; $($ty),*);
        pointer!(unsafe extern "C" fn($($ty),*) -> R; $($ty),*);
        pointer!(unsafe extern "C-unwind" fn($($ty),*) -> R; $($ty),*);
        variadic!($($ty),*);

        impl<Z: sealed::UnwindingClosure<($($ty,)*)>, $($ty),*> UnwindingClosure<($($ty,)*)> for Z {}
        impl<Z, R: Abi, $($ty: Abi),*> sealed::UnwindingClosure<($($ty,)*)> for Z
        where
            Z: Fn($($ty),*) -> R + Send + Sync + 'static,
        {
            const RESULT: &'static str = R::IR;
            const PARAMETERS: &'static [&'static str] = &[$($ty::IR),*];
            fn unwinding_entry() -> usize {
                extern "C-unwind" fn entry<Z: Fn($($ty),*) -> R, R, $($ty),*>(closure: &Z, $($value: $ty),*) -> R {
                    closure($($value),*)
                }
                entry::<Z, R, $($ty),*> as *const () as usize
            }
        }

        impl<Z: sealed::HostClosure<($($ty,)*)>, $($ty),*> HostClosure<($($ty,)*)> for Z {}
        impl<Z, R: Abi + Default, $($ty: Abi),*> sealed::HostClosure<($($ty,)*)> for Z
        where
            Z: Fn($($ty),*) -> R + Send + Sync + 'static,
        {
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
