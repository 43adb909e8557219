//! The symbols with which an ELF linker describes a file's layout, and which mean nothing in a module.
//!
//! Programs take them for the ends of one range that holds code, data and zeroes, in that order. A module's
//! parts lie apart, among those of other modules.

use std::ffi::CString;

use crate::base::error::{Error, Result};
use crate::base::platform::Os;
use crate::sys;

fn is_listed(name: &[u8]) -> bool {
    const NAMES: [&[u8]; 10] = [
        b"__executable_start",
        b"etext",
        b"_etext",
        b"__etext",
        b"edata",
        b"_edata",
        b"__bss_start",
        b"end",
        b"_end",
        b"_DYNAMIC",
    ];
    sys::HOST.os == Os::Linux && NAMES.contains(&name)
}

/// Whether a name was found at an address that describes the host or one of its libraries, which may export
/// these by accident. The names with no underscore are not reserved, so they may be anyone's variables.
pub(super) fn is_anothers(name: &[u8], address: usize) -> bool {
    name.starts_with(b"_")
        && is_listed(name)
        && CString::new(name).is_ok_and(|name| sys::find_in_process(&name) == Some(address))
}

/// Fails if a name that nothing defines is one of these.
pub(super) fn refuse(module: &str, missing: &str) -> Result<()> {
    if !is_listed(missing.as_bytes()) {
        return Ok(());
    }
    let reason = format!(
        "it uses `{missing}`, which nothing defines: a linker would, to describe an executable's layout, \
         but a module's code and data are not one range\n\
         help: declare it weak and test it for null, or use `__start_` and `__stop_` of a named section"
    );
    Err(Error::link(module, reason))
}
