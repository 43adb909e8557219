//! What the runtime asks of a module, whose type belongs to a higher layer.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::io;
use std::sync::Arc;

use super::handlers::Owner;
use super::panics;
use crate::base::error::Result;
use crate::sys::SavedErrno;

/// A loaded module.
pub(crate) trait Module: Send + Sync {
    fn services(self: Arc<Self>) -> Box<dyn Services>;
}

/// A module's runtime libraries, in a type that only its [`Services`] know.
pub(crate) type Libraries = dyn Any + Send + Sync;

/// Where a search for a name starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    AtModule,
    #[allow(dead_code, reason = "Windows has no `RTLD_NEXT`")]
    AfterModule,
}

/// The function or variable that holds an address. The C strings last until its module unloads.
#[allow(dead_code, reason = "Windows has no `dladdr`")]
pub(crate) struct Description {
    pub module: *const c_char,
    pub name: *const c_char,
    pub start: usize,
}

/// These do not keep the module loaded, and so still answer its destructors while it unloads.
pub(crate) trait Services: Send + Sync {
    /// The address of a name, or of this thread's copy of it. Fails if it cannot be compiled.
    fn find(&self, name: &[u8], start: Start, libraries: Option<&Libraries>) -> Result<Option<usize>>;

    #[allow(dead_code, reason = "Windows has no `dladdr`")]
    fn describe(&self, address: usize) -> Option<Description>;

    /// The callable address of the trampoline whose memory is at `memory`.
    fn thunk(&self, memory: usize) -> io::Result<usize>;
}

/// Looks a name up for a module's call of the loader. An error is the name to pass on to the loader, which
/// then records the failure as its caller expects. If the name is ours but cannot be compiled, the reason
/// is added to it. No library has such a name, and `dlerror` quotes it.
#[allow(dead_code, reason = "no module runs on Windows on Arm")]
pub(super) fn look_up(owner: &Owner, name: &[u8], start: Start) -> Result<usize, CString> {
    let _errno = SavedErrno::new();
    // A lazy module's resolver may run, and panic.
    let found = panics::catch(|| owner.services().find(name, start, owner.libraries()).transpose());
    let mut name = name.to_vec();
    match found {
        Some(Ok(address)) => return Ok(address),
        Some(Err(error)) => name.extend(format!(" ({error})").bytes().filter(|&byte| byte != 0)),
        None => {}
    }
    Err(CString::new(name).unwrap_or_default())
}
