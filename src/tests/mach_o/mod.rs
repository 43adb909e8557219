//! Links the Mach-O objects that a Mac with this architecture would get, and runs them on Linux.
//!
//! `ORCJIT_MACOS_BUILTINS` names a `libclang_rt.osx.a`, for the tests that need one.

mod baseline;
mod xcode;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::io::Write;
use std::mem::transmute;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, panic};

use object::Object;

use crate::link::builtins::{ArchiveIndex, Builtins};
use crate::link::{Linked, Linker, Tools};
use crate::runtime::os::soft_float;
use crate::runtime::{self, arguments::Arguments};
use crate::{Compiler, Input, Jit, sys};

const ARM: bool = cfg!(target_arch = "aarch64");
const TRIPLE: &str = if ARM { "arm64-apple-macosx11.0.0" } else { "x86_64-apple-macosx11.0.0" };

type Handler = extern "C" fn(usize);

thread_local! {
    static PRINTED: RefCell<String> = const { RefCell::new(String::new()) };
    static AT_EXIT: RefCell<Vec<(Handler, usize)>> = const { RefCell::new(Vec::new()) };
}

unsafe extern "C" fn print(text: *const c_char) {
    // SAFETY: `PRINTING` passes C strings.
    PRINTED.with_borrow_mut(|printed| *printed += unsafe { CStr::from_ptr(text) }.to_str().unwrap());
}

extern "C" fn at_exit(handler: Handler, argument: usize) -> i32 {
    AT_EXIT.with_borrow_mut(|handlers| handlers.push((handler, argument)));
    0
}

/// Apple silicon's `va_list` is one pointer to the stack. Followed by zeroes, it is also Linux's
/// with no arguments left in registers.
const PRINTING: &str = r#"
    @line = private constant [4 x i8] c"%s\0A\00"
    @letter = private constant [3 x i8] c"%c\00"
    declare i32 @vsnprintf(ptr, i64, ptr, ptr)
    declare void @print(ptr)
    define i32 @printf(ptr %format, ...) {
      %list = alloca [4 x i64]
      %text = alloca [1024 x i8]
      store [4 x i64] zeroinitializer, ptr %list
      call void @llvm.va_start(ptr %list)
      %n = call i32 @vsnprintf(ptr %text, i64 1024, ptr %format, ptr %list)
      call void @print(ptr %text)
      ret i32 %n
    }
    define i32 @puts(ptr %s) { %n = call i32 (ptr, ...) @printf(ptr @line, ptr %s)  ret i32 %n }
    define i32 @putchar(i32 %c) { %n = call i32 (ptr, ...) @printf(ptr @letter, i32 %c)  ret i32 %c }
    @__stack_chk_guard = constant i64 1234567
    @__dso_handle = constant i8 0"#;

struct Mac {
    compiler: Compiler,
    builtins: Builtins,
    linker: Linker,
    archive: Option<ArchiveIndex>,
}

impl Mac {
    fn new() -> Self {
        // An emulated Cortex-A72 could not run an M1's code.
        let host = Jit::new().unwrap().host().cpu;
        let cpu = if ARM && host != "apple-m1" { "generic" } else { "" };
        let compiler = Jit::builder().cpu(cpu).build_compiler_for(TRIPLE).unwrap();
        let linker = Linker::new(compiler.target(), 1 << 20, Tools::default()).unwrap();
        let archive = env::var_os("ORCJIT_MACOS_BUILTINS")
            .map(|path| ArchiveIndex::read(fs::read(path).unwrap().leak(), linker.platform).unwrap());
        Self { compiler, builtins: Builtins::default(), linker, archive }
    }

    fn compile(&self, ir: &str) -> Vec<u8> {
        let object = self.compiler.object(Input::ir("test", ir)).unwrap();
        assert_eq!(object::File::parse(&*object).unwrap().format(), object::BinaryFormat::MachO);
        object
    }

    fn compile_as_written(&self, ir: &str) -> Vec<u8> {
        let builder = Jit::builder().cpu(self.compiler.target().cpu()).passes("");
        builder.build_compiler_for(TRIPLE).unwrap().object(Input::ir("test", ir)).unwrap()
    }

    fn link(&self, objects: &[Vec<u8>]) -> Linked {
        let objects: Vec<_> = objects.iter().map(|object| ("test", &**object)).collect();
        let unit = self.linker.open("test", &objects).unwrap();
        let found = unit.imports().iter().map(|import| self.find(&import.name)).collect();
        unit.link(found).unwrap()
    }

    /// Runs a program, and gives what it printed.
    fn run(&self, mut objects: Vec<Vec<u8>>) -> String {
        objects.push(self.compile_as_written(PRINTING));
        let linked = self.link(&objects);
        // SAFETY: the tests' programs are sound, and `linked` keeps them loaded.
        unsafe {
            linked.startup.run(Arguments::of_process());
            assert_eq!(transmute::<usize, extern "C" fn() -> i32>(address(&linked, "main"))(), 0);
        }
        AT_EXIT.take().into_iter().rev().for_each(|(handler, argument)| handler(argument));
        PRINTED.take()
    }

    /// In the order of a JIT on macOS.
    fn find(&self, name: &[u8]) -> Option<usize> {
        match name {
            b"print" => Some(print as *const () as usize),
            b"__cxa_atexit" => Some(at_exit as *const () as usize),
            b"bzero" | b"__bzero" => sys::find_in_process(c"bzero"),
            b"__emutls_get_address" => runtime::function(name),
            _ => soft_float::find(name)
                .or_else(|| self.builtins.find_in(self.archive.as_ref()?, &self.linker, name).unwrap())
                .or_else(|| runtime::function(name))
                .or_else(|| sys::find_in_process(&CString::new(name).ok()?)),
        }
    }
}

fn address(linked: &Linked, name: &str) -> usize {
    linked.symbols.iter().find(|symbol| *symbol.name == *name.as_bytes()).unwrap().address
}

fn clang(flags: &[&str], source: &str) -> Vec<u8> {
    let mut child = Command::new(format!("clang-{}", crate::ffi::llvm_version()[0]))
        .args(["-target", TRIPLE, "-xc++", "-c", "-fno-stack-protector", "-o", "-", "-"])
        .args(ARM.then_some("-mcpu=generic"))
        .args(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("this test needs the clang that scripts/setup installs");
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    output.stdout
}

#[test]
fn a_program_has_data_constructors_thread_locals_and_imports() {
    let mac = Mac::new();
    let first = r#"
        @format = private constant [13 x i8] c"%ld %ld %ld\0A\00"
        @count = external hidden global i64
        @own = thread_local global i64 7
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @bump, ptr null}]
        @llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @main, ptr null}]
        declare void @bump()  declare i32 @printf(ptr, ...)  declare i64 @"\01_strlen"(ptr)
        define i32 @main() {
          %count = load i64, ptr @count  %own = load volatile i64, ptr @own  %size = call i64 @"\01_strlen"(ptr @format)
          call i32 (ptr, ...) @printf(ptr @format, i64 %count, i64 %own, i64 %size)
          call void @bump()
          ret i32 0
        }"#;
    let second =
        "@count = global i64 40  define void @bump() { atomicrmw add ptr @count, i64 1 monotonic  ret void }";
    assert_eq!(mac.run(vec![mac.compile(first), mac.compile(second)]), "41 7 12\n42 7 12\n");
}

#[test]
fn ir_for_elf_links_with_its_comdats_sections_commons_and_ifuncs() {
    let mac = Mac::new();
    let shared = r#"
        $count = comdat any
        @count = linkonce_odr global i32 0, comdat
        @total = common global i32 0
        define linkonce_odr i32 @bump() section ".text.hot" comdat($count) {
          %old = atomicrmw add ptr @count, i32 1 monotonic  atomicrmw add ptr @total, i32 10 monotonic  ret i32 %old
        }"#;
    let first = r#"
        @format = private constant [10 x i8] c"%d %d %d\0A\00"
        declare i32 @other()  declare i32 @printf(ptr, ...)
        @chosen = ifunc i32 (), ptr @choose
        define internal ptr @choose() { %f = load volatile ptr, ptr @choice  ret ptr %f }
        @choice = global ptr @other
        define i32 @main() {
          %a = call i32 @bump()  %b = call i32 @chosen()  %c = load volatile i32, ptr @total
          call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c)
          ret i32 0
        }"#;
    let second = "define i32 @other() { %r = call i32 @bump()  ret i32 %r }";
    assert_eq!(
        mac.run(vec![mac.compile(&[shared, first].concat()), mac.compile(&[shared, second].concat())]),
        "0 1 20\n"
    );

    let zeroed = mac.compile("@twice = global i64 0");
    let clash = [("a", &*zeroed), ("b", &zeroed)];
    assert!(mac.linker.open("test", &clash).err().unwrap().to_string().contains("twice"));
}

#[test]
fn a_function_that_calls_keeps_a_frame_pointer() {
    let ir = "define i32 @relay(ptr %f) { notail call void %f()  ret i32 1 }";
    let assembly = Mac::new().compiler.assembly(Input::ir("relay", ir)).unwrap();
    assert!(assembly.contains(if ARM { "x29, sp" } else { "%rsp, %rbp" }), "{assembly}");
}

#[test]
fn a_panic_crosses_our_frames() {
    extern "C-unwind" fn throw() {
        panic::resume_unwind(Box::new(()))
    }
    let mac = Mac::new();
    let relay = "define i32 @relay(ptr %f) nounwind { notail call void %f()  ret i32 1 }";
    let linked = mac.link(&[mac.compile(relay)]);
    // SAFETY: that is the function's type.
    let relay = unsafe {
        transmute::<usize, extern "C-unwind" fn(extern "C-unwind" fn()) -> i32>(address(&linked, "relay"))
    };
    assert!(panic::catch_unwind(|| relay(throw)).is_err());
}

#[test]
fn exceptions_cross_objects_that_have_only_compact_unwind() {
    let thrower = r#"
        extern "C" int puts(const char *);
        struct Guard { ~Guard() { puts("cleaned"); } };
        volatile long whole = 3; volatile double real = 0.5;
        [[gnu::noinline]] void fail(long a, double b) { throw int(a + b); }
        [[gnu::noinline]] long deep(int n) {
            Guard guard;
            long a = whole * 9, b = whole * 8, c = whole * 7; double d = real * 6, e = real * 4;
            if (n) deep(n - 1); else fail(a, d);
            return a * b * c * d * e;
        }"#;
    let catcher = r#"
        extern "C" int printf(const char *, ...);
        extern volatile long whole; extern volatile double real;
        long deep(int);
        int main() {
            long a = whole, b = whole + 1, c = whole + 2; double d = real * 2, e = real * 4;
            try { deep(1); } catch (int caught) { printf("%d %ld %ld %ld %d %d\n", caught, a, b, c, int(d), int(e)); }
        }"#;
    for frames in ["-fno-omit-frame-pointer", "-fomit-frame-pointer"] {
        let flags = ["-O2", frames, "-femit-dwarf-unwind=no-compact-unwind"];
        let objects = Vec::from([thrower, catcher].map(|source| clang(&flags, source)));
        // For Intel, clang writes DWARF regardless.
        if ARM && frames == "-fno-omit-frame-pointer" {
            let has_dwarf = |object: &Vec<u8>| {
                object::File::parse(&**object).unwrap().section_by_name("__eh_frame").is_some()
            };
            assert!(!objects.iter().any(has_dwarf));
        }
        assert_eq!(Mac::new().run(objects), "cleaned\ncleaned\n30 3 4 5 1 2\n", "{frames}");
    }
}

#[test]
fn an_exception_crosses_functions_that_alternate_between_compact_unwind_and_dwarf() {
    // The compact form cannot hold a raw CFI instruction, even `DW_CFA_nop`.
    let source = r#"
        extern "C" int puts(const char *);
        void first() { throw 1; }
        void second() { asm(".cfi_escape 0"); first(); }
        void third() { second(); }
        void fourth() { asm(".cfi_escape 0"); third(); }
        int main() { try { fourth(); } catch (int) { puts("caught"); } }"#;
    let object = clang(&["-femit-dwarf-unwind=no-compact-unwind"], source);
    assert!(object::File::parse(&*object).unwrap().section_by_name("__eh_frame").is_some());
    assert_eq!(Mac::new().run(vec![object]), "caught\n");
}

#[test]
fn bfloat_helpers_round_once() {
    let [from_float, from_double] =
        [b"__truncsfbf2", b"__truncdfbf2"].map(|name| soft_float::find(name).unwrap());
    // SAFETY: those are their types.
    let (from_float, from_double) = unsafe {
        (
            transmute::<usize, extern "C" fn(f32) -> f32>(from_float),
            transmute::<usize, extern "C" fn(f64) -> f32>(from_double),
        )
    };
    for bfloat in (0..0x7f80).chain(0x8000..0xff80u32) {
        let (tie, expected) = (bfloat << 16 | 0x8000, [bfloat, bfloat + (bfloat & 1), bfloat + 1]);
        assert_eq!([tie - 1, tie, tie + 1].map(|bits| from_float(f32::from_bits(bits)).to_bits()), expected);
        let tie = f64::from(f32::from_bits(tie)).to_bits();
        assert_eq!([tie - 1, tie, tie + 1].map(|bits| from_double(f64::from_bits(bits)).to_bits()), expected);
    }
    let special = [f64::MAX, f64::NEG_INFINITY, -f64::MIN_POSITIVE, f64::NAN];
    assert_eq!(special.map(|value| from_double(value).to_bits()), [0x7f80, 0xff80, 0x8000, 0x7fc0]);
}

#[test]
#[ignore = "needs macOS's compiler-rt: run it under scripts/macos-check"]
fn the_portable_corpus_runs_with_the_builtins_of_macos() {
    let mac = Mac::new();
    assert!(mac.archive.is_some(), "ORCJIT_MACOS_BUILTINS is not set");
    let mut programs = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if name.starts_with("neutral_") && name.ends_with(".ll") {
            let printed = mac.run(vec![mac.compile(&fs::read_to_string(&path).unwrap())]);
            assert_eq!(printed, fs::read_to_string(path.with_extension("expected")).unwrap(), "{name}");
            programs += 1;
        }
    }
    assert!(programs > 0);
}

#[test]
fn a_thunk_gives_apples_callers_32_bits_of_a_narrow_result() {
    let mac = Mac::new();
    let add = "define i8 @add(i8 signext %a, i8 signext %b) { %sum = add i8 %a, %b  ret i8 %sum }";
    let linked = mac.link(&[mac.compile(add)]);
    // SAFETY: both functions below take two extended integers, and are loaded when they are called.
    let call = |address| unsafe { transmute::<usize, extern "C" fn(i32, i32) -> i32>(address)(100, 100) };
    assert_eq!(call(address(&linked, "add")), 200, "the control");

    let thunk =
        crate::modules::thunks::call_extending("i8 signext", &["i8 signext"; 2], address(&linked, "add"));
    let thunk = mac.link(&[mac.compile_as_written(&thunk)]);
    assert_eq!(call(address(&thunk, "entry")), -56);
}
