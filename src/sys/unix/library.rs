//! Symbols of the process and of shared libraries.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use crate::sys::sync::assert_nothing_held;

fn find(handle: *mut c_void, name: &CStr) -> Option<usize> {
    assert_nothing_held();
    // SAFETY: the callers pass a live handle or `RTLD_DEFAULT`.
    let address = NonNull::new(unsafe { libc::dlsym(handle, name.as_ptr()) });
    #[cfg(target_os = "linux")]
    let address = address.or_else(|| {
        // An ELF object asks for one version of a symbol as `name@VERSION`.
        let at = name.to_bytes().iter().position(|&byte| byte == b'@')?;
        let (symbol, version) = (CString::new(&name.to_bytes()[..at]).ok()?, &name[at + 1..]);
        // SAFETY: as above, and both names are C strings.
        NonNull::new(unsafe { libc::dlvsym(handle, symbol.as_ptr(), version.as_ptr()) })
    });
    address.map(|address| address.as_ptr() as usize)
}

/// Looks a symbol up in the global scope. For a thread-local, the result is the calling thread's address
/// on Linux, and the descriptor on macOS.
pub(crate) fn find_in_process(name: &CStr) -> Option<usize> {
    find(libc::RTLD_DEFAULT, name)
}

/// `RTLD_LOCAL` is glibc's default but not dyld's. There, even a `dlopen` that loads nothing would
/// otherwise show a private library's symbols to the whole process.
const PRIVATE: c_int = libc::RTLD_NOW | libc::RTLD_LOCAL;

pub(crate) struct Library(NonNull<c_void>);

// SAFETY: the loader's functions are thread-safe.
unsafe impl Send for Library {}
// SAFETY: as for `Send`.
unsafe impl Sync for Library {}

impl Library {
    /// # Safety
    /// The library's constructors and destructors are safe to run.
    pub unsafe fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        unsafe { Self::open_with(path, PRIVATE) }
    }

    /// Also shows the library's symbols to those that are loaded later.
    ///
    /// # Safety
    /// As for `open`.
    pub unsafe fn open_for_all(path: &Path) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        unsafe { Self::open_with(path, libc::RTLD_NOW | libc::RTLD_GLOBAL) }
    }

    /// # Safety
    /// As for `open`.
    unsafe fn open_with(path: &Path, flags: c_int) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        assert_nothing_held();
        // SAFETY: the caller's promise. `dlerror` is null or a C string, which is copied at once.
        unsafe {
            NonNull::new(libc::dlopen(path.as_ptr(), flags)).map(Self).ok_or_else(|| {
                NonNull::new(libc::dlerror()).map_or_else(String::new, |why| {
                    CStr::from_ptr(why.as_ptr()).to_string_lossy().into_owned()
                })
            })
        }
    }

    /// Finds a symbol of the library or of its dependencies. A dependency's symbol is skipped if the
    /// process has another definition, since the host may have interposed `malloc` or `environ`.
    pub fn find(&self, name: &CStr) -> Option<usize> {
        let address = find(self.0.as_ptr(), name)?;
        (find_in_process(name).is_none_or(|global| global == address) || self.may_own(address))
            .then_some(address)
    }

    /// Finds a symbol of the library itself. A thread-local of a dependency counts too.
    pub fn find_own(&self, name: &CStr) -> Option<usize> {
        find(self.0.as_ptr(), name).filter(|&address| self.may_own(address))
    }

    fn may_own(&self, address: usize) -> bool {
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` fills `info` when it succeeds. `RTLD_NOLOAD` runs no code, and the
        // reference that it takes is given back.
        unsafe {
            if libc::dladdr(address as *const c_void, info.as_mut_ptr()) == 0 {
                return true;
            }
            let owner = libc::dlopen(info.assume_init().dli_fname, PRIVATE | libc::RTLD_NOLOAD);
            if !owner.is_null() {
                libc::dlclose(owner);
            }
            owner == self.0.as_ptr()
        }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        assert_nothing_held();
        // SAFETY: the handle is ours, and `open`'s caller vouched for the destructors.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
