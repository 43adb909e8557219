//! What JIT'd code calls where a program would call its loader or the C library's static parts.

pub(crate) mod arguments;
mod atomics;
pub(crate) mod companions;
mod half;
pub(crate) mod handlers;
#[cfg(unix)]
mod keys;
#[cfg(all(windows, target_arch = "x86_64"))]
mod msvc;
pub(crate) mod panics;
mod thread;
pub(crate) mod tls;

/// The address of one of our own builtins.
pub(crate) fn function(name: &[u8]) -> Option<usize> {
    #[cfg(all(windows, target_arch = "x86_64"))]
    if let Some(address) = msvc::function(name) {
        return Some(address);
    }
    #[cfg(unix)]
    if let Some(address) = keys::function(name) {
        return Some(address);
    }
    let name = str::from_utf8(name.strip_prefix(b"__")?).ok()?;
    let address = match name {
        "emutls_get_address" => tls::get_address as *const (),
        "extendhfsf2" if cfg!(all(target_arch = "x86_64", target_os = "macos")) => {
            half::widen_from_integer_register as _
        }
        "extendhfsf2" if cfg!(target_arch = "x86_64") => half::widen_from_float_register as _,
        "orcjit_at_exit" => handlers::at_exit as _,
        #[cfg(target_os = "linux")]
        "orcjit_at_exit_with_status" => handlers::at_exit_with_status as _,
        "orcjit_at_quick_exit" => handlers::at_quick_exit as _,
        "orcjit_at_thread_exit" => handlers::at_thread_exit as _,
        "orcjit_at_fork" => handlers::at_fork as _,
        _ => return atomics::function(name),
    };
    Some(address as usize)
}
