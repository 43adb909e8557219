//! Keeps `exit` from destroying the function-local statics that LLVM makes while it works for us.
//!
//! A function-local static registers its destructor with `__cxa_atexit` at its first use, in the middle
//! of some compile. `exit` would run that destructor before any handler of ours, under a thread that is
//! still compiling or before a handler of the host's that compiles. So the GOT entry through which LLVM's
//! image calls `__cxa_atexit` is pointed at a filter. Calls from outside our work in LLVM pass through
//! unchanged.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};
use object::elf;

use super::loader;
use crate::sys::sync;
use crate::sys::unix::mapping::page_size;

const NAME: &CStr = c"__cxa_atexit";

type Register = unsafe extern "C" fn(usize, usize, usize) -> c_int;

/// The address of the C library's own `__cxa_atexit`.
static REAL: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// As for `__cxa_atexit`.
unsafe extern "C" fn filter(destructor: usize, object: usize, image: usize) -> c_int {
    if sync::is_in_llvm() {
        return 0;
    }
    // SAFETY: `REAL` was set before any GOT entry led here, and the arguments are the caller's.
    unsafe { transmute::<usize, Register>(REAL.load(Acquire))(destructor, object, image) }
}

/// A loaded executable or library.
struct SharedObject {
    base: usize,
    headers: &'static [Elf64_Phdr],
}

impl SharedObject {
    /// # Safety
    /// The image that holds `address` stays loaded while the result is used.
    unsafe fn holding(address: usize) -> Option<Self> {
        unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
            // SAFETY: the loader passes an image with that many headers, and `holding` passes the pair.
            let (image, (address, found)) = unsafe {
                let headers = slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
                (
                    SharedObject { base: (*info).dlpi_addr as usize, headers },
                    &mut *search.cast::<(usize, Option<SharedObject>)>(),
                )
            };
            let holds = image.segments(libc::PT_LOAD).any(|segment| segment.contains(address));
            *found = holds.then_some(image);
            holds.into()
        }
        let mut search = (address, None);
        // SAFETY: `visit` takes `search`.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.base + header.p_vaddr as usize;
            start..start + header.p_memsz as usize
        })
    }

    /// The value of an entry of the dynamic section, or 0.
    fn dynamic(&self, wanted: elf::DynamicTag) -> usize {
        let Some(section) = self.segments(libc::PT_DYNAMIC).next() else { return 0 };
        // SAFETY: the segment is mapped, and holds pairs of a tag and a value.
        let entries =
            unsafe { slice::from_raw_parts(section.start as *const [usize; 2], section.len() / 16) };
        entries.iter().find(|[tag, _]| *tag == wanted.0 as usize).map_or(0, |[_, value]| *value)
    }

    /// An address in the dynamic section. The loader has relocated it, unless the section is read-only.
    fn dynamic_address(&self, tag: elf::DynamicTag) -> usize {
        let value = self.dynamic(tag);
        if value < self.base { self.base + value } else { value }
    }

    /// The GOT entries that hold the address of an imported function.
    fn got_entries(&self, name: &CStr) -> Vec<usize> {
        let kinds = [
            elf::R_X86_64_GLOB_DAT,
            elf::R_X86_64_JUMP_SLOT,
            elf::R_AARCH64_GLOB_DAT,
            elf::R_AARCH64_JUMP_SLOT,
        ];
        let (symbols, names) = (self.dynamic_address(elf::DT_SYMTAB), self.dynamic_address(elf::DT_STRTAB));
        let table = |start, size, skipped: usize| match self.dynamic(size) / size_of::<Elf64_Rela>() {
            0 => &[][..],
            // SAFETY: the dynamic section says that so many relocations are mapped there.
            count => unsafe {
                &slice::from_raw_parts(self.dynamic_address(start) as *const Elf64_Rela, count)[skipped..]
            },
        };
        // The first relocations name no symbol, and LLVM has hundreds of thousands of those.
        let tables = [
            table(elf::DT_RELA, elf::DT_RELASZ, self.dynamic(elf::DT_RELACOUNT)),
            table(elf::DT_JMPREL, elf::DT_PLTRELSZ, 0),
        ];
        let is_wanted = |relocation: &&Elf64_Rela| {
            let (symbol, kind) = ((relocation.r_info >> 32) as usize, relocation.r_info as u32);
            // SAFETY: such a relocation holds the index of a symbol, whose name is in the string table.
            kinds.iter().any(|known| known.0 == kind)
                && unsafe {
                    let offset = (*(symbols as *const Elf64_Sym).add(symbol)).st_name as usize;
                    CStr::from_ptr((names + offset) as *const c_char) == name
                }
        };
        tables
            .into_iter()
            .flatten()
            .filter(is_wanted)
            .map(|relocation| self.base + relocation.r_offset as usize)
            .collect()
    }

    /// Returns false if the entry cannot be made writable.
    ///
    /// # Safety
    /// `entry` is in the image's GOT, and `function` can stand in for what it points to.
    unsafe fn redirect(&self, entry: usize, function: usize) -> bool {
        let page = entry - entry % page_size();
        // The loader protects only the whole pages of this segment.
        let is_read_only = self
            .segments(libc::PT_GNU_RELRO)
            .any(|relro| relro.contains(&entry) && page + page_size() <= relro.end);
        // SAFETY: the page is the image's data, and gets its permissions back. Other threads read the
        // entry whole.
        unsafe {
            let protect =
                |protection| !is_read_only || libc::mprotect(page as _, page_size(), protection) == 0;
            protect(libc::PROT_READ | libc::PROT_WRITE) && {
                AtomicUsize::from_ptr(entry as *mut usize).store(function, Release);
                protect(libc::PROT_READ)
            }
        }
    }
}

/// Installs the filter in the image that holds the address `in_llvm`, and says whether that worked.
pub(crate) fn keep_local_statics(in_llvm: usize) -> bool {
    let filter = filter as Register as usize;
    // SAFETY: the first image is this one, and the second is linked to it. `RTLD_NOLOAD` runs no code,
    // and `filter` has the type of `__cxa_atexit`.
    let install = || unsafe {
        let (ours, llvms) = (SharedObject::holding(filter)?, SharedObject::holding(in_llvm)?);
        let real = Some(libc::dlsym(libc::RTLD_DEFAULT, NAME.as_ptr()) as usize).filter(|&real| real != 0)?;
        REAL.store(real, Release);
        let mut info = std::mem::zeroed();
        if ours.base != llvms.base && libc::dladdr(filter as *const c_void, &mut info) != 0 {
            // LLVM's image will point into this one, which must then never be unloaded.
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
            libc::dlerror();
        }
        let entries = llvms.got_entries(NAME);
        Some(!entries.is_empty() && entries.into_iter().all(|entry| llvms.redirect(entry, filter)))
    };
    loader::call(install).flatten().unwrap_or(false)
}
