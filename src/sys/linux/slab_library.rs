//! Makes a slab's address space a library that the dynamic loader knows.
//!
//! Unwinders, profilers and conservative collectors all find code and globals by asking the loader
//! for program headers. A process may hold several copies of each, some linked statically, so there
//! is no one place to register with. The library is a file of headers alone; all its segments are
//! zero-filled, and we rewrite the headers after loading it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::offset_of;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use libc::{Elf64_Ehdr, Elf64_Phdr, PF_R, PF_W, PF_X, PT_LOAD, PT_NULL};

use super::{libunwind, loader};
use crate::base::layout::Lane;
use crate::sys::files;
use crate::sys::unix::mapping::page_size;

/// The program headers, by their index.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "some headers are never rewritten")]
enum ProgramHeader {
    /// The file's bytes, and the `.eh_frame_hdr` that follows them.
    Prefix,
    /// Reserves all the rest while the library loads. Afterwards, only the gap before the lanes.
    Reserve,
    Constants,
    Data,
    Code,
    Dynamic,
    EhFrameHdr,
    /// `PT_GNU_STACK`, without which the loader would make every thread's stack executable.
    Stack,
}

impl ProgramHeader {
    fn of(lane: Lane) -> Self {
        [Self::Constants, Self::Data, Self::Code][lane as usize]
    }
}

const HEADER_COUNT: usize = ProgramHeader::Stack as usize + 1;

/// The bytes of the library's file. The structure has no padding between its fields.
#[repr(C)]
struct LibraryFile {
    elf: Elf64_Ehdr,
    headers: [Elf64_Phdr; HEADER_COUNT],
    dynamic: [[u64; 2]; 6],
    /// The null symbol alone. Its first byte is also the string table.
    symbols: [u64; 3],
    hash: [u32; 4],
}

const _: () = assert!(size_of::<LibraryFile>() == 64 + 56 * HEADER_COUNT + 96 + 24 + 16);

/// The start of `struct link_map` in `<link.h>`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *mut c_char,
}

/// A loaded library. Dropping it unmaps its address space.
pub(super) struct SlabLibrary {
    handle: NonNull<c_void>,
    base: usize,
    /// Writable zeroes, which unwinders take for the library's `.eh_frame_hdr`.
    pub eh_frame_hdr: Range<usize>,
    /// Inaccessible pages, for the lanes.
    pub space: Range<usize>,
}

// SAFETY: the loader's functions are thread-safe, and the headers are only written atomically.
unsafe impl Send for SlabLibrary {}
// SAFETY: as for `Send`.
unsafe impl Sync for SlabLibrary {}

impl LibraryFile {
    fn new(hdr_size: usize, prefix_size: usize, space: usize) -> Self {
        use object::elf::{DT_HASH, DT_STRSZ, DT_STRTAB, DT_SYMENT, DT_SYMTAB};
        let header = |p_type, p_flags, start: usize, file_size: usize, size: usize| Elf64_Phdr {
            p_type,
            p_flags,
            p_offset: if file_size == 0 { 0 } else { start as u64 },
            p_vaddr: start as u64,
            p_paddr: start as u64,
            p_filesz: file_size as u64,
            p_memsz: size as u64,
            p_align: if p_type == PT_LOAD { page_size() as u64 } else { 4 },
        };
        let (dynamic, symbols) = (offset_of!(Self, dynamic), offset_of!(Self, symbols));
        let (dynamic_size, lane) = (symbols - dynamic, header(PT_NULL, 0, 0, 0, 0));
        Self {
            elf: Elf64_Ehdr {
                // 64-bit, little-endian, version 1.
                e_ident: *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0",
                e_type: libc::ET_DYN,
                e_machine: if cfg!(target_arch = "x86_64") { libc::EM_X86_64 } else { libc::EM_AARCH64 },
                e_version: libc::EV_CURRENT,
                e_entry: 0,
                e_phoff: offset_of!(Self, headers) as u64,
                e_shoff: 0,
                e_flags: 0,
                e_ehsize: size_of::<Elf64_Ehdr>() as u16,
                e_phentsize: size_of::<Elf64_Phdr>() as u16,
                e_phnum: HEADER_COUNT as u16,
                e_shentsize: size_of::<libc::Elf64_Shdr>() as u16,
                e_shnum: 0,
                e_shstrndx: 0,
            },
            // Nothing is executable yet, so no policy against executable memory refuses the load.
            headers: [
                header(PT_LOAD, PF_R | PF_W, 0, size_of::<Self>(), prefix_size),
                header(PT_LOAD, 0, prefix_size, 0, space),
                lane,
                lane,
                lane,
                header(libc::PT_DYNAMIC, PF_R | PF_W, dynamic, dynamic_size, dynamic_size),
                header(libc::PT_GNU_EH_FRAME, PF_R, size_of::<Self>(), 0, hdr_size),
                header(libc::PT_GNU_STACK, PF_R | PF_W, 0, 0, 0),
            ],
            dynamic: [
                (DT_SYMTAB, symbols),
                (DT_SYMENT, size_of::<libc::Elf64_Sym>()),
                (DT_STRTAB, symbols),
                (DT_STRSZ, 1),
                (DT_HASH, offset_of!(Self, hash)),
                (object::elf::DT_NULL, 0),
            ]
            .map(|(tag, value)| [tag.0 as u64, value as u64]),
            symbols: [0; 3],
            // One bucket and one chain, both empty.
            hash: [1, 1, 0, 0],
        }
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the type holds only integers, and the assertion on its size shows no padding.
        unsafe { slice::from_raw_parts(ptr::from_ref(self).cast(), size_of::<Self>()) }
    }
}

/// A file that has no name and lives in memory. `label` is what `/proc/PID/maps` shows.
pub(super) fn memory_file(label: &CStr, size: usize) -> io::Result<File> {
    files::check_size_limit(size)?;
    // SAFETY: the label is a C string, and the descriptor is new, so it is ours to own.
    let file = unsafe {
        match libc::memfd_create(label.as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.set_len(size as u64)?;
    Ok(file)
}

/// A path to `file` that no other loaded library has.
///
/// The loader takes a path that it has seen for the library that it loaded then, and descriptor
/// numbers are reused. So the bits of the file's inode number are spelled as `./` and `/`.
fn unique_path(file: &File) -> io::Result<CString> {
    // A debugger opens this path too, and `self` would then mean the debugger.
    let thread = fs::read_link("/proc/thread-self")?;
    let bits = format!("{:b}", file.metadata()?.ino()).replace('0', "/").replace('1', "./");
    Ok(CString::new(format!("/proc/{}/fd/{bits}{}", thread.display(), file.as_raw_fd()))?)
}

impl SlabLibrary {
    /// Loads a library with room for an `.eh_frame_hdr` and for `space` bytes of lanes. Returns `None`
    /// where none can be loaded: with no `/proc`, no `memfd_create` or no free file descriptor, for
    /// example.
    pub fn load(hdr_size: usize, space: usize) -> Option<Self> {
        let prefix_size = (size_of::<LibraryFile>() + hdr_size).next_multiple_of(page_size());
        let contents = LibraryFile::new(hdr_size, prefix_size, space);
        let (handle, base) = loader::call(|| {
            libunwind::find_if_loaded();
            let mut file = memory_file(c"jit-slab", size_of::<LibraryFile>()).ok()?;
            file.write_all(contents.bytes()).ok()?;
            // SAFETY: a `LibraryFile` has no code.
            unsafe { open_from_memory(&file, libc::RTLD_LOCAL) }
        })??;
        let (hdr, lanes) = (base + size_of::<LibraryFile>(), base + prefix_size);
        let library = Self { handle, base, eh_frame_hdr: hdr..hdr + hdr_size, space: lanes..lanes + space };
        // A collector scans what is marked writable, and has no business in the headers.
        library.set_flags(ProgramHeader::Prefix, PF_R);
        Some(library)
    }

    fn header(&self, header: ProgramHeader) -> *mut Elf64_Phdr {
        (self.base + offset_of!(LibraryFile, headers) + header as usize * size_of::<Elf64_Phdr>()) as _
    }

    fn set_flags(&self, header: ProgramHeader, flags: u32) {
        // SAFETY: the header is mapped and writable while the library is loaded.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.header(header)).p_flags) }.store(flags, Release);
    }

    fn set_size(&self, header: ProgramHeader, size: usize) {
        // SAFETY: the header is mapped and writable while the library is loaded.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.header(header)).p_memsz) }.store(size as u64, Release);
    }

    /// Describes the lanes, which lie in [`space`](Self::space), to whoever asks the loader. Each is
    /// empty at first.
    pub fn describe_lanes(&self, starts: [usize; 3]) {
        self.set_size(ProgramHeader::Reserve, starts[0] - self.space.start);
        for (lane, start) in Lane::ALL.into_iter().zip(starts) {
            self.set_lane_size(lane, 0);
            let header = self.header(ProgramHeader::of(lane));
            // SAFETY: the header is mapped and writable. Other threads may be reading the headers,
            // and they ignore this one until its type is stored.
            unsafe {
                AtomicU64::from_ptr(&raw mut (*header).p_vaddr).store((start - self.base) as u64, Release);
                AtomicU32::from_ptr(&raw mut (*header).p_type).store(PT_LOAD, Release);
            }
        }
    }

    /// Says how much of a lane may be read. Collectors scan all of that in the data lane.
    pub fn set_lane_size(&self, lane: Lane, size: usize) {
        let flags = match lane {
            Lane::Code => PF_R | PF_X,
            // Boehm's collector has room for only a few thousand writable segments, empty ones included.
            Lane::Data if size > 0 => PF_R | PF_W,
            _ => PF_R,
        };
        self.set_size(ProgramHeader::of(lane), size);
        self.set_flags(ProgramHeader::of(lane), flags);
    }
}

/// Loads a library from a file in memory, and gives its handle and its base address. `scope` is `RTLD_LOCAL`
/// or `RTLD_GLOBAL`.
///
/// # Safety
/// The library has no code to run.
pub(super) unsafe fn open_from_memory(file: &File, scope: c_int) -> Option<(NonNull<c_void>, usize)> {
    let (path, mut map) = (unique_path(file).ok()?, ptr::null_mut::<LinkMap>());
    // SAFETY: the caller's promise. `dlinfo` gives the loader's record of a live handle, whose name is a C
    // string on the heap.
    unsafe {
        let Some(handle) = NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_NOW | scope)) else {
            // The message is not left for the host's next `dlerror`.
            libc::dlerror();
            return None;
        };
        let found = libc::dlinfo(handle.as_ptr(), libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) == 0;
        // The descriptor is about to be closed, and its number may next be a pipe's or a terminal's.
        // Debuggers and symbolisers would block on reading that. They skip a library with no name.
        // The store is atomic because `dl_iterate_phdr` may be showing the name to another thread.
        // A name that is gone already is that of an older library, which the loader returns when the inode
        // numbers of files in memory wrap around.
        if !found || AtomicU8::from_ptr((*map).name.cast()).swap(0, Release) == 0 {
            libc::dlclose(handle.as_ptr());
            return None;
        }
        Some((handle, (*map).base))
    }
}

impl Drop for SlabLibrary {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and every module in the slab holds the slab, so they are gone.
        // If the loader cannot be called, only address space is lost.
        loader::call(|| unsafe { libc::dlclose(self.handle.as_ptr()) });
    }
}
