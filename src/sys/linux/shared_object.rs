//! The executable and the libraries, as the loader has mapped them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Release;

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};
use object::elf;

use crate::sys::unix::mapping::page_size;

/// A loaded executable or library.
#[derive(Clone, Copy)]
pub(super) struct SharedObject {
    pub base: usize,
    headers: &'static [Elf64_Phdr],
}

/// A word that the loader has filled with a symbol's address, plus an addend.
pub(super) struct BoundWord {
    pub address: usize,
    pub symbol: &'static CStr,
    pub addend: isize,
    /// False for a pointer in data, which the program may have changed since.
    pub is_in_got: bool,
}

impl SharedObject {
    /// # Safety
    /// An object is only used while it stays loaded, and so are the names that it gives.
    pub unsafe fn all() -> Vec<Self> {
        unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
            // SAFETY: the loader passes an image with that many headers, and `all` passes the vector.
            unsafe {
                let headers = slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
                (*found.cast::<Vec<SharedObject>>())
                    .push(SharedObject { base: (*info).dlpi_addr as usize, headers });
            }
            0
        }
        let mut found = Vec::new();
        // SAFETY: `visit` takes `found`.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
        found
    }

    /// # Safety
    /// The image that holds `address` stays loaded while the result is used.
    pub unsafe fn holding(address: usize) -> Option<Self> {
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

    /// Whether the loader could write to `address` without a text relocation.
    pub fn is_data(&self, address: usize) -> bool {
        let writable = self.headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        writable
            .zip(self.segments(libc::PT_LOAD))
            .any(|(header, range)| header.p_flags & libc::PF_W != 0 && range.contains(&address))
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

    pub fn bound_words(&self) -> impl Iterator<Item = BoundWord> {
        let got_kinds = [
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
        tables.into_iter().flatten().filter_map(move |relocation| {
            let (symbol, kind) = ((relocation.r_info >> 32) as usize, relocation.r_info as u32);
            let is_in_got = got_kinds.iter().any(|known| known.0 == kind);
            let is_pointer = kind == elf::R_X86_64_64.0 || kind == elf::R_AARCH64_ABS64.0;
            (is_in_got || is_pointer).then(|| BoundWord {
                address: self.base + relocation.r_offset as usize,
                // SAFETY: such a relocation holds the index of a symbol, whose name is in the string table.
                symbol: unsafe {
                    let offset = (*(symbols as *const Elf64_Sym).add(symbol)).st_name as usize;
                    CStr::from_ptr((names + offset) as *const c_char)
                },
                addend: relocation.r_addend as isize,
                is_in_got,
            })
        })
    }

    /// Returns false if the entry cannot be made writable.
    ///
    /// # Safety
    /// `entry` is an aligned word of the image's data, and `target` can stand in for what it points to.
    pub unsafe fn redirect(&self, entry: usize, target: usize) -> bool {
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
                AtomicUsize::from_ptr(entry as *mut usize).store(target, Release);
                protect(libc::PROT_READ)
            }
        }
    }
}
