//! What modules need beyond POSIX on macOS: missing builtins, and dyld's thread-locals.

use once_cell::race::OnceBox;

pub(crate) use super::unix::{KeyHolds, companion, delete_keys, lasting_pointer, set_lasting_pointer};
use super::{soft_float, unix};
use crate::runtime::half;
use crate::runtime::tls::Native;
use crate::sys::ThreadLocalSymbol;

pub(crate) fn function(name: &str) -> Option<usize> {
    match name {
        "__extendhfsf2" if cfg!(target_arch = "x86_64") => Some(widen_half as *const () as usize),
        _ => unix::function(name).or_else(|| soft_float::find(name.as_bytes())),
    }
}

/// On an Intel Mac, `__extendhfsf2` takes its half in an integer register.
extern "C" fn widen_half(register: u32) -> f32 {
    half::widen(register as u16)
}

/// The descriptor of a library's thread-local, once it has been looked up.
#[derive(Default)]
pub(crate) struct NativeLookup(OnceBox<ThreadLocalSymbol>);

impl NativeLookup {
    /// This thread's copy of `native`, which holds `self`. dyld frees a library's copies before we free
    /// ours, so the address must be asked for at each access.
    pub fn uncacheable_address(&self, native: &Native) -> Option<*mut u8> {
        // SAFETY: `find` gives what `dlsym` did, and `native` holds the library as long as it does `self`.
        Some(self.0.get_or_init(|| Box::new(unsafe { ThreadLocalSymbol::new(native.find().addr()) })).get())
    }
}
