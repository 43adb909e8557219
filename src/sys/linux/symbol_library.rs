//! Gives the loader's global scope names for addresses that no library holds.
//!
//! The library is only a table of absolute symbols, which glibc has honoured since 2.28.

use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Release;

use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::{LittleEndian, bytes_of_slice};

use super::loader;
use super::slab_library::{memory_file, open_from_memory};
use crate::sys::unix::mapping::page_size;

const HEADERS: usize = size_of::<FileHeader64<LittleEndian>>();
const DYNAMIC: usize = HEADERS + 3 * size_of::<ProgramHeader64<LittleEndian>>();
const SYMBOLS: usize = DYNAMIC + 6 * size_of::<Dyn64<LittleEndian>>();
const SYMBOL_SIZE: usize = size_of::<Sym64<LittleEndian>>();

/// It is never unloaded.
pub(super) struct SymbolLibrary {
    base: usize,
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// The file: headers, the dynamic section, symbols, their hash table and their names, in one segment.
fn contents(symbols: &[(Box<[u8]>, usize)]) -> Vec<u8> {
    let count = symbols.len() + 1;
    let (mut table, mut names) = (vec![0; SYMBOL_SIZE], vec![0]);
    // The two counts, and then as many buckets as there are chains.
    let mut hash = vec![0u32; 2 + 2 * count];
    hash[..2].fill(count as u32);
    for (index, (name, address)) in (1..).zip(symbols) {
        let global_and_absolute = u64::from(elf::STB_GLOBAL.0) << 36 | u64::from(elf::SHN_ABS.0) << 48;
        table.extend(words(&[names.len() as u64 | global_and_absolute, *address as u64, 0]));
        names.extend(name.iter().chain(&[0]));
        let bucket = 2 + elf::hash(name) as usize % count;
        hash[2 + count + index] = std::mem::replace(&mut hash[bucket], index as u32);
    }
    let hash_start = SYMBOLS + table.len();
    let names_start = hash_start + size_of_val(&*hash);

    let machine = if cfg!(target_arch = "x86_64") { libc::EM_X86_64 } else { libc::EM_AARCH64 };
    // 64-bit, little-endian, version 1; then a shared object with three program headers and no sections.
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let identity = u64::from(libc::ET_DYN) | u64::from(machine) << 16 | 1 << 32;
    file.extend(words(&[identity, 0, HEADERS as u64, 0, (HEADERS as u64) << 32 | 56 << 48, 3]));
    for (kind, start, size, alignment) in [
        (libc::PT_LOAD, 0, names_start + names.len(), page_size()),
        (libc::PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8),
        // Without this header, the loader would make every thread's stack executable.
        (libc::PT_GNU_STACK, 0, 0, 16),
    ] {
        let kind_and_flags = u64::from(kind) | u64::from(libc::PF_R | libc::PF_W) << 32;
        let [start, size, alignment] = [start, size, alignment].map(|value| value as u64);
        file.extend(words(&[kind_and_flags, start, start, start, size, size, alignment]));
    }
    for (tag, value) in [
        (elf::DT_SYMTAB, SYMBOLS),
        (elf::DT_SYMENT, SYMBOL_SIZE),
        (elf::DT_HASH, hash_start),
        (elf::DT_STRTAB, names_start),
        (elf::DT_STRSZ, names.len()),
        (elf::DT_NULL, 0),
    ] {
        file.extend(words(&[tag.0 as u64, value as u64]));
    }
    [&file, &table, bytes_of_slice(&hash), &names].concat()
}

impl SymbolLibrary {
    /// `None` where no library can be loaded.
    pub fn load(symbols: &[(Box<[u8]>, usize)]) -> Option<Self> {
        let contents = contents(symbols);
        loader::call(|| {
            let mut file = memory_file(c"jit-symbols", contents.len()).ok()?;
            file.write_all(&contents).ok()?;
            // SAFETY: the library has no code.
            let (_, base) = unsafe { open_from_memory(&file, libc::RTLD_GLOBAL) }?;
            Some(Self { base })
        })?
    }

    /// Moves the first symbol. The library must have one.
    pub fn set_first(&self, address: usize) {
        let value = self.base + SYMBOLS + SYMBOL_SIZE + 8;
        // SAFETY: that is the symbol's value, in a writable segment that is never unmapped.
        unsafe { AtomicUsize::from_ptr(value as *mut usize) }.store(address, Release);
    }
}
