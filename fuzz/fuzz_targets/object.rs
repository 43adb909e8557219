//! Bytes through `add_object`, on Linux. Start it with a corpus of small objects.
#![no_main]

use std::sync::LazyLock;

use object::elf::STT_GNU_IFUNC;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use orcjit::Jit;

static JIT: LazyLock<Jit> = LazyLock::new(|| Jit::builder().debug_info(true).build().unwrap());

/// Loading an object runs its constructors and ifunc resolvers, and damaged code can do anything.
fn runs_code(bytes: &[u8]) -> bool {
    let is_table = |name: &str| ["_array", "tors", "_func", ".CRT$"].iter().any(|part| name.contains(part));
    ElfFile64::<Endianness>::parse(bytes).is_ok_and(|file| {
        file.sections().any(|section| section.name().is_ok_and(is_table))
            || file.elf_symbol_table().iter().any(|symbol| symbol.st_type() == STT_GNU_IFUNC)
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if !runs_code(bytes)
        && let Err(error) = JIT.add_object("fuzz", bytes)
    {
        assert!(!error.to_string().is_empty());
    }
});
