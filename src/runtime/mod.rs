//! What JIT'd code calls where a program would call its loader or the C library's static parts.

pub(crate) mod arguments;
mod atomics;
pub(crate) mod companions;
mod complex;
mod half;
pub(crate) mod handlers;
pub(crate) mod operators;
pub(crate) mod os;
pub(crate) mod panics;
pub(crate) mod services;
mod thread;
pub(crate) mod tls;
pub(crate) mod trampolines;

use crate::base::platform::Arch;
use crate::sys;

/// The address of the builtin called `name`, unless it is to come from compiler-rt.
pub(crate) fn function(name: &[u8]) -> Option<usize> {
    let name = str::from_utf8(name).ok()?;
    if let Some(address) = os::function(name) {
        return Some(address);
    }
    let name = name.strip_prefix("__")?;
    let address = match name {
        "emutls_get_address" => tls::get_address as *const (),
        "extendhfsf2" if sys::HOST.arch == Arch::X86_64 => half::widen_from_float_register as _,
        "orcjit_at_exit" => handlers::at_exit as _,
        "orcjit_at_quick_exit" => handlers::at_quick_exit as _,
        "orcjit_at_thread_exit" => handlers::at_thread_exit as _,
        "orcjit_trampoline" => trampolines::thunk as _,
        _ => return complex::function(name).or_else(|| atomics::function(name)),
    };
    Some(address as usize)
}

/// The calling thread's copy of a thread-local.
///
/// # Safety
/// `control` is the address of a control variable in a loaded module.
pub(crate) unsafe fn thread_local_address(control: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { tls::get_address(control as *const _) as usize }
}
