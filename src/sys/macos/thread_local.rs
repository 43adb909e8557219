//! A library's own thread-locals.
//!
//! For a thread-local, macOS's `dlsym` gives its descriptor (`APIs::dlsym` in dyld), where glibc's gives
//! the calling thread's copy.

use std::ffi::{c_char, c_ulong, c_void};
use std::mem::MaybeUninit;

unsafe extern "C" {
    fn getsectiondata(
        header: *const c_void,
        segment: *const c_char,
        section: *const c_char,
        size: &mut c_ulong,
    ) -> *mut u8;
}

/// The start of Mach-O's `tlv_descriptor`. Only dyld knows what follows the function.
#[repr(C)]
struct Descriptor {
    get_address: unsafe extern "C" fn(*const Descriptor) -> *mut u8,
}

/// A library's symbol that IR has declared `thread_local`.
#[derive(Clone, Copy)]
pub(crate) struct ThreadLocalSymbol {
    address: usize,
    /// False if the symbol is really an ordinary variable. All threads then share it, as they do on
    /// Linux.
    is_descriptor: bool,
}

impl ThreadLocalSymbol {
    /// # Safety
    /// `dlsym` gave `address`, and its library stays loaded for as long as the result is used.
    pub unsafe fn new(address: usize) -> Self {
        let mut image = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` fills `image` when it succeeds, and its base is then a mapped header.
        let is_descriptor = unsafe {
            libc::dladdr(address as *const c_void, image.as_mut_ptr()) != 0
                && [c"__DATA", c"__DATA_DIRTY"].into_iter().any(|segment| {
                    let (header, mut size) = (image.assume_init().dli_fbase, 0);
                    let start =
                        getsectiondata(header, segment.as_ptr(), c"__thread_vars".as_ptr(), &mut size);
                    !start.is_null() && (start.addr()..start.addr() + size as usize).contains(&address)
                })
        };
        Self { address, is_descriptor }
    }

    /// The calling thread's copy. The address must not be kept: dyld frees the copy before the
    /// destructors of pthread keys run, and makes another if they ask.
    pub fn get(self) -> *mut u8 {
        if !self.is_descriptor {
            return self.address as *mut u8;
        }
        let descriptor = self.address as *const Descriptor;
        // SAFETY: `new` found it among a loaded library's descriptors, and this is how they are used.
        unsafe { ((*descriptor).get_address)(descriptor) }
    }
}
