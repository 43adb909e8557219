//! Complex division. On Linux, programs get libgcc's, which stays exact near the ends of a type's range.
//! compiler-rt's scales only the divisor, and overflows or loses digits there.

use std::ffi::CString;
use std::path::Path;

use once_cell::race::OnceBox;

use crate::base::platform::Os;
use crate::sys::{self, Library};

/// The system's helper `__{name}`, if it has one that is preferred to compiler-rt's.
pub(super) fn function(name: &str) -> Option<usize> {
    static LIBGCC: OnceBox<Option<Library>> = OnceBox::new();
    if sys::HOST.os != Os::Linux || !matches!(name, "divhc3" | "divsc3" | "divdc3" | "divxc3" | "divtc3") {
        return None;
    }
    // SAFETY: libgcc's constructors only probe the CPU.
    let open = || Box::new(unsafe { Library::open(Path::new("libgcc_s.so.1")) }.ok());
    LIBGCC.get_or_init(open).as_ref()?.find(&CString::new(format!("__{name}")).ok()?)
}
