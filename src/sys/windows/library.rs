//! Symbols of the process and of DLLs.

use std::ffi::{CStr, c_void};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::{self, Path};
use std::ptr::{self, NonNull};

use once_cell::race::OnceBox;
use windows_sys::Win32::Foundation::FreeLibrary;
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SetThreadErrorMode};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GetModuleHandleExW, GetModuleHandleW, GetProcAddress,
    LOAD_LIBRARY_SEARCH_DEFAULT_DIRS, LOAD_WITH_ALTERED_SEARCH_PATH, LoadLibraryExW,
};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::Threading::GetCurrentProcess;
use windows_sys::w;

use crate::sys::sync::assert_nothing_held;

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
        unsafe {
            if path.parent().is_none_or(|folder| folder.as_os_str().is_empty()) {
                Self::load(path, 0)
            } else {
                // With this flag, the loader looks for the DLL's dependencies in its own folder.
                path::absolute(path).and_then(|path| Self::load(&path, LOAD_WITH_ALTERED_SEARCH_PATH))
            }
        }
        .map_err(|error| error.to_string())
    }

    /// Windows has no private libraries.
    ///
    /// # Safety
    /// As for `open`.
    pub unsafe fn open_for_all(path: &Path) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(path) }
    }

    /// # Safety
    /// As for `open`.
    unsafe fn load(path: &Path, flags: u32) -> io::Result<Self> {
        let mut name: Vec<u16> = path.as_os_str().encode_wide().collect();
        if name.contains(&0) {
            return Err(io::Error::other("its name holds a NUL"));
        }
        name.push(0);
        assert_nothing_held();
        let mut mode = 0;
        // SAFETY: the caller's promise, and the name ends in a NUL.
        unsafe {
            // Without this mode, a file that is no DLL brings up a dialog.
            SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mut mode);
            let handle = NonNull::new(LoadLibraryExW(name.as_ptr(), ptr::null_mut(), flags));
            let outcome = handle.map(Self).ok_or_else(io::Error::last_os_error);
            SetThreadErrorMode(mode, ptr::null_mut());
            outcome
        }
    }

    /// A reference to the image at `address`, unless another thread has unloaded it.
    fn at(address: *mut c_void) -> Option<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: with this flag the address is only compared, and `handle` is a place for the result.
        unsafe { GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, address.cast(), &mut handle) };
        NonNull::new(handle).map(Self)
    }

    /// As `find`, which never searches a DLL's dependencies.
    pub fn find_own(&self, name: &CStr) -> Option<usize> {
        self.find(name)
    }

    /// Finds what the library exports.
    pub fn find(&self, name: &CStr) -> Option<usize> {
        assert_nothing_held();
        // SAFETY: the handle is live, and the name is a C string.
        unsafe { GetProcAddress(self.0.as_ptr(), name.as_ptr().cast()) }.map(|address| address as usize)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the reference is ours, and whoever loaded the library vouched for its destructors.
        unsafe { FreeLibrary(self.0.as_ptr()) };
    }
}

/// One of Microsoft's runtime libraries, which is loaded when first searched and never unloaded.
struct RuntimeDll(&'static str, OnceBox<Option<Library>>);

impl RuntimeDll {
    const fn new(file: &'static str) -> Self {
        Self(file, OnceBox::new())
    }

    fn find(&self, name: &CStr) -> Option<usize> {
        // SAFETY: it is the system's or the application's own runtime: the flag keeps the working
        // directory and PATH out of the search.
        let load = || unsafe { Library::load(Path::new(self.0), LOAD_LIBRARY_SEARCH_DEFAULT_DIRS) }.ok();
        self.1.get_or_init(|| Box::new(load())).as_ref()?.find(name)
    }
}

/// The DLLs of the C runtime, in the order of a program's link. Several DLLs export `malloc` or
/// `__CxxFrameHandler3`, each with state of its own, so all must come from one set. The host uses this
/// set too, unless it has its runtime linked in.
static C_RUNTIME: [RuntimeDll; 3] = [
    RuntimeDll::new("vcruntime140.dll"),
    RuntimeDll::new("vcruntime140_1.dll"),
    RuntimeDll::new("ucrtbase.dll"),
];
static CPP_RUNTIME: [RuntimeDll; 4] = [
    RuntimeDll::new("msvcp140.dll"),
    RuntimeDll::new("msvcp140_1.dll"),
    RuntimeDll::new("msvcp140_2.dll"),
    RuntimeDll::new("msvcp140_atomic_wait.dll"),
];

pub(super) fn find_in_c_runtime(name: &CStr) -> Option<usize> {
    C_RUNTIME.iter().find_map(|library| library.find(name))
}

/// The executable, and then the DLLs in the order in which they were loaded.
fn images() -> Vec<*mut c_void> {
    let mut handles = vec![ptr::null_mut(); 256];
    loop {
        let (room, mut needed) = (size_of_val(&*handles) as u32, 0);
        // SAFETY: `handles` has `room` bytes.
        unsafe { K32EnumProcessModules(GetCurrentProcess(), handles.as_mut_ptr(), room, &mut needed) };
        handles.resize(needed as usize / size_of::<usize>(), ptr::null_mut());
        if needed <= room {
            return handles;
        }
    }
}

/// Searches the executable, the C runtime, the other DLLs, and the C++ runtime.
pub(crate) fn find_in_process(name: &CStr) -> Option<usize> {
    // SAFETY: the names are null or end in a NUL.
    let [executable, old_runtime] =
        [ptr::null(), w!("msvcrt.dll")].map(|name| unsafe { GetModuleHandleW(name) });
    let in_image = |handle| Library::at(handle)?.find(name);
    let could_be_cpp = matches!(name.to_bytes().first(), Some(b'?' | b'_'));
    in_image(executable)
        .or_else(|| find_in_c_runtime(name))
        .or_else(|| super::aliases::find(name))
        // msvcrt.dll is skipped, since its `FILE` and its heap are not the Universal CRT's.
        .or_else(|| images().into_iter().filter(|&handle| handle != old_runtime).find_map(in_image))
        .or_else(|| CPP_RUNTIME.iter().filter(|_| could_be_cpp).find_map(|library| library.find(name)))
}
