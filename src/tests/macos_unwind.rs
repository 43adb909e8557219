//! Runs macOS's unwind code on x86-64 Linux, against LLVM's libunwind, from which Apple's is built.
//!
//! `scripts/macos-check` unpacks two versions into `ORCJIT_LIBUNWINDS`: 16 reads past a table's
//! terminator, and 19 stops there. Each test has the libraries to itself.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_void};
use std::mem::transmute;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, ptr, slice};

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use crate::base::layout::LinkedSection;
use crate::sys::Library;
use crate::sys::macos_on_linux::compact_unwind::{self, TRAILER};
use crate::sys::macos_on_linux::libunwind::{Libunwind, can_be_read_whole};
use crate::sys::macos_on_linux::unwind::{Registration, UnwindTables};
use crate::{Input, Jit};

const TRIPLE: &str = "x86_64-apple-macosx11.0.0";
const FUNCTIONS: usize = 200;

struct Unwinder {
    library: Library,
    /// False hides the functions for whole tables, which macOS 12 does not have.
    takes_tables: bool,
    _alone: MutexGuard<'static, ()>,
}

impl Unwinder {
    fn open(version: u32) -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = env::var_os("ORCJIT_LIBUNWINDS").expect("scripts/macos-check sets ORCJIT_LIBUNWINDS");
        let path = Path::new(&folder).join(format!("usr/lib/llvm-{version}/lib/libunwind.so.1.0"));
        // SAFETY: libunwind's constructors do nothing to the process.
        Self { library: unsafe { Library::open(&path) }.unwrap(), takes_tables: true, _alone }
    }

    fn symbol(&self, name: &CStr) -> usize {
        self.library.find(name).unwrap()
    }

    fn register(&self, image: &MappedObject, sections: &[LinkedSection]) -> Registration {
        // SAFETY: this is LLVM's libunwind. The tests drop a registration before the library and the image.
        unsafe {
            let unwinder = Libunwind::new(|name| {
                let is_hidden = !self.takes_tables && name.to_bytes().ends_with(b"_section");
                self.library.find(name).filter(|_| !is_hidden)
            });
            UnwindTables { unwinder }.register(sections, image.section("__text")).unwrap().unwrap()
        }
    }

    /// How many FDEs of the image libunwind has, and in how many groups. Each group costs a walk
    /// over all FDEs to remove.
    fn fdes_and_groups(&self, image: &MappedObject) -> (usize, usize) {
        type Visit = extern "C" fn(usize, usize, usize, usize);
        thread_local!(static FOUND: RefCell<Vec<(usize, usize)>> = const { RefCell::new(Vec::new()) });
        extern "C" fn visit(code: usize, _end: usize, _fde: usize, group: usize) {
            FOUND.with_borrow_mut(|found| found.push((code, group)));
        }
        let iterate = self.symbol(c"unw_iterate_dwarf_unwind_cache");
        // SAFETY: this is the function's type in libunwind_ext.h.
        unsafe { transmute::<usize, extern "C" fn(Visit)>(iterate)(visit) };
        let (mut found, code) = (FOUND.take(), image.section("__text"));
        found.retain(|(start, _)| code.contains(start));
        (found.len(), found.iter().map(|(_, group)| group).collect::<BTreeSet<_>>().len())
    }

    /// How many of the image's frames a backtrace finds, from beneath all its functions.
    fn frames(&self, image: &MappedObject) -> usize {
        struct Walk {
            get_ip: extern "C" fn(*mut c_void) -> usize,
            addresses: Vec<usize>,
        }
        type Step = extern "C" fn(*mut c_void, &mut Walk) -> c_int;
        extern "C" fn step(context: *mut c_void, walk: &mut Walk) -> c_int {
            walk.addresses.push((walk.get_ip)(context));
            0
        }
        // SAFETY: these are the types of `_Unwind_GetIP` and of the image's first function.
        let (get_ip, first) = unsafe {
            (
                transmute::<usize, extern "C" fn(*mut c_void) -> usize>(self.symbol(c"_Unwind_GetIP")),
                transmute::<usize, extern "C" fn(Step, &mut Walk, usize)>(image.first),
            )
        };
        let (mut walk, code) = (Walk { get_ip, addresses: Vec::new() }, image.section("__text"));
        first(step, &mut walk, self.symbol(c"_Unwind_Backtrace"));
        walk.addresses.iter().filter(|address| code.contains(address)).count()
    }
}

/// A Mach-O object in memory that no other unwinder or loader knows. Each of its functions calls
/// the next, and the last calls its third argument with the other two.
struct MappedObject {
    memory: &'static mut [u8],
    sections: Vec<(String, Range<usize>)>,
    first: usize,
}

impl MappedObject {
    /// Little needs linking: within one x86-64 object, the FDEs are relative already.
    fn new() -> Self {
        const SIZE: usize = 1 << 20;
        let function = |number: usize| {
            let next = if number + 1 == FUNCTIONS { "%last".into() } else { format!("@f{}", number + 1) };
            format!(
                "define void @f{number}(ptr %a, ptr %b, ptr %last) {{
                   notail call void {next}(ptr %a, ptr %b, ptr %last)  ret void }}\n"
            )
        };
        let ir: String = (0..FUNCTIONS).map(function).collect();
        let compiler = Jit::builder().passes("").build_compiler_for(TRIPLE).unwrap();
        let object = compiler.object(Input::ir("chain", &ir)).unwrap();
        let file = object::File::parse(&*object).unwrap();
        // SAFETY: the kernel chooses the address, and the pages are never unmapped.
        let memory = unsafe {
            let all = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
            let start = libc::mmap(ptr::null_mut(), SIZE, all, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            slice::from_raw_parts_mut(start.cast::<u8>(), SIZE)
        };
        let (base, mut sections) = (memory.as_ptr().addr(), Vec::new());
        for section in file.sections() {
            let (name, offset) = (section.name().unwrap(), section.address() as usize);
            let mut bytes = section.data().unwrap().to_vec();
            match name {
                // It is the last section, so it has room to grow.
                "__eh_frame" => bytes.extend(TRAILER),
                "__compact_unwind" => bytes.chunks_mut(32).for_each(|record| {
                    let start = record.first_chunk_mut().unwrap();
                    *start = (usize::from_le_bytes(*start) + base).to_le_bytes();
                }),
                "__text" => section.relocations().for_each(|(call, relocation)| {
                    let RelocationTarget::Symbol(callee) = relocation.target() else {
                        panic!("{relocation:?}")
                    };
                    let distance = file.symbol_by_index(callee).unwrap().address() - (call + 4);
                    bytes[call as usize..][..4].copy_from_slice(&(distance as u32).to_le_bytes());
                }),
                _ => {}
            }
            memory[offset..][..bytes.len()].copy_from_slice(&bytes);
            sections.push((name.to_owned(), base + offset..base + offset + bytes.len()));
        }
        Self { memory, sections, first: base + file.symbol_by_name("_f0").unwrap().address() as usize }
    }

    fn section(&self, name: &str) -> Range<usize> {
        self.sections.iter().find(|section| section.0 == name).unwrap().1.clone()
    }

    fn dwarf(&self) -> LinkedSection {
        LinkedSection { name: b"__TEXT,__eh_frame"[..].into(), range: self.section("__eh_frame") }
    }

    /// The DWARF table, and the memory behind it.
    fn table_mut(&mut self) -> &mut [u8] {
        let offset = self.section("__eh_frame").start - self.memory.as_ptr().addr();
        &mut self.memory[offset..]
    }
}

/// The length of the record at the start of `table`.
fn record_length(table: &[u8]) -> usize {
    4 + u32::from_le_bytes(*table.first_chunk().unwrap()) as usize
}

#[test]
#[ignore = "needs LLVM's libunwind: run it under scripts/macos-check"]
fn libunwind_sees_a_modules_frames_while_it_is_registered_and_drops_them_in_one_walk() {
    let image = MappedObject::new();
    let compact =
        LinkedSection { name: compact_unwind::SECTION.into(), range: image.section("__compact_unwind") };
    for section in [image.dwarf(), compact] {
        for (version, takes_tables) in [(16, false), (16, true), (19, true)] {
            let unwinder = Unwinder { takes_tables, ..Unwinder::open(version) };
            assert_eq!(unwinder.frames(&image), 0, "the control, with {version}");
            let registration = unwinder.register(&image, slice::from_ref(&section));
            assert_eq!(unwinder.frames(&image), FUNCTIONS, "{version}");
            // Single FDEs are the control for the groups.
            assert_eq!(
                unwinder.fdes_and_groups(&image),
                (FUNCTIONS, if takes_tables { 1 } else { FUNCTIONS })
            );
            drop(registration);
            assert_eq!((unwinder.frames(&image), unwinder.fdes_and_groups(&image)), (0, (0, 0)), "{version}");
        }
    }
}

/// How many FDEs libunwind takes when it is given the image's table with no precautions.
fn taken_unguarded(unwinder: &Unwinder, image: &MappedObject) -> usize {
    let [add, remove] = [c"__unw_add_dynamic_eh_frame_section", c"__unw_remove_dynamic_eh_frame_section"]
        // SAFETY: both take the address of a table.
        .map(|name| unsafe { transmute::<usize, extern "C" fn(usize)>(unwinder.symbol(name)) });
    add(image.dwarf().range.start);
    let (fdes, _) = unwinder.fdes_and_groups(image);
    remove(image.dwarf().range.start);
    fdes
}

/// Copies the table's CIE and its first FDE to `offset`, and gives where they end. The new FDE is
/// for the same function, and names the CIE at `cie`.
fn copy_first_records(table: &mut [u8], offset: usize, cie: usize) -> usize {
    let cie_length = record_length(table);
    let length = cie_length + record_length(&table[cie_length..]);
    table.copy_within(..length, offset);
    let fde = offset + cie_length;
    table[fde + 4..][..4].copy_from_slice(&((fde + 4 - cie) as u32).to_le_bytes());
    let code = table[fde + 8..].first_chunk_mut().unwrap();
    *code = (isize::from_le_bytes(*code) - offset as isize).to_le_bytes();
    offset + length
}

#[test]
#[ignore = "needs LLVM's libunwind: run it under scripts/macos-check"]
fn an_older_libunwind_reads_nothing_behind_a_table() {
    let (unwinder, mut image) = (Unwinder::open(16), MappedObject::new());
    let terminator = image.dwarf().range.len() - TRAILER.len();
    assert_eq!(taken_unguarded(&unwinder, &image), FUNCTIONS);

    // The control: with no filler, it takes an FDE that lies behind the table.
    let table = image.table_mut();
    table[terminator..][..TRAILER.len()].fill(0);
    let behind = terminator + record_length(table);
    let end = copy_first_records(table, behind, behind);
    table[end..][..8].fill(1);
    assert_eq!(taken_unguarded(&unwinder, &image), FUNCTIONS + 1);

    let LinkedSection { name, range } = image.dwarf();
    let _registration = unwinder
        .register(&image, &[LinkedSection { name, range: range.start..range.start + terminator + 4 }]);
    assert_eq!(unwinder.fdes_and_groups(&image), (FUNCTIONS, FUNCTIONS));
}

#[test]
#[ignore = "needs LLVM's libunwind: run it under scripts/macos-check"]
fn an_fde_of_an_earlier_cie_is_not_lost() {
    let (unwinder, mut image) = (Unwinder::open(19), MappedObject::new());
    let LinkedSection { name, range } = image.dwarf();
    let (table, terminator) = (image.table_mut(), range.len() - TRAILER.len());
    let end = copy_first_records(table, terminator, 0);
    table[end..][..TRAILER.len()].copy_from_slice(&TRAILER);
    assert_eq!(taken_unguarded(&unwinder, &image), FUNCTIONS, "the control");

    let range = range.start..range.start + end + TRAILER.len();
    let _registration = unwinder.register(&image, &[LinkedSection { name, range }]);
    assert_eq!(unwinder.fdes_and_groups(&image).0, FUNCTIONS + 1);
}

#[test]
fn the_linker_writes_tables_that_libunwind_can_read_whole() {
    use crate::link::{Linker, Tools};
    let find_fde = crate::sys::find_in_process(c"_Unwind_Find_FDE").unwrap();
    // SAFETY: this is the function's type in every unwinder.
    let find_fde = unsafe { transmute::<usize, extern "C" fn(usize, &mut [usize; 3]) -> usize>(find_fde) };

    // Two objects, each with two CIEs whose functions alternate.
    let compiler = Jit::builder().passes("").build_compiler_for(TRIPLE).unwrap();
    let objects = ["a", "b"].map(|name| {
        let plain =
            |number| format!("define void @{name}{number}(ptr %f) {{ notail call void %f()  ret void }}\n");
        let catching = format!(
            "define void @{name}_catches(ptr %f) personality ptr @{name}0 {{
               invoke void %f() to label %done unwind label %pad
               pad: landingpad {{ ptr, i32 }} catch ptr null  br label %done
               done: ret void }}\n"
        );
        compiler.object(Input::ir(name, &[plain(0), catching, plain(1)].concat())).unwrap()
    });
    let linker = Linker::new(compiler.target(), 1 << 20, Tools::default()).unwrap();
    let linked =
        linker.open("test", &[("a", &objects[0]), ("b", &objects[1])]).unwrap().link(Vec::new()).unwrap();

    // SAFETY: `linked` keeps the table mapped. It starts with the CIE of its first FDE, and its
    // records lead to its terminator, behind which is the rest of the trailer.
    let table = unsafe {
        let word = |at: *const u8| at.cast::<u32>().read_unaligned() as usize;
        let fdes = linked.symbols.iter().map(|symbol| find_fde(symbol.address + 1, &mut [0; 3]));
        let first = fdes.filter(|&fde| fde != 0).min().unwrap() as *const u8;
        let (start, mut size, mut records) = (first.add(4).sub(word(first.add(4))), 0, 0);
        while word(start.add(size)) != 0 {
            (size, records) = (size + 4 + word(start.add(size)), records + 1);
        }
        assert_eq!(records, 4 + 6);
        slice::from_raw_parts(start, size + TRAILER.len())
    };
    assert!(table.ends_with(&TRAILER) && can_be_read_whole(table));
}
