//! Links damaged objects of every format. Nothing that is linked here is run.
//!
//! `ORCJIT_MUTANTS` sets how many mutants each format gets, and `ORCJIT_FIRST_MUTANT` the seed of the
//! first, for a longer run or to repeat one that failed.

use std::io::Write;
use std::ops::Range;
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use object::{Object, ObjectSection};

use crate::base::error::Result;
use crate::link::{self, Linker, Tools};
use crate::{Compiler, Jit};

const ELF_X86: &str = "x86_64-unknown-linux-gnu";
const ELF_ARM: &str = "aarch64-unknown-linux-gnu";
const MACH_O_X86: &str = "x86_64-apple-macosx11.0.0";
const MACH_O_ARM: &str = "arm64-apple-macosx11.0.0";
const COFF: &str = "x86_64-pc-windows-msvc";

/// C++ with exceptions, COMDATs, a constructor, a jump table, strings, zeroes, weak symbols, and
/// on ELF an ifunc, thread-locals and a symbol version. `NAME` differs between objects, so that they can be linked together.
const SOURCE: &str = r#"
    struct Guard { Guard(); ~Guard(); };
    int imported(const char *);
    __attribute__((weak)) int optional();
    template <int N> struct Shape { virtual int area() { static int calls; return N + calls++; } };
    static Guard guard;
    static long zeroes[40];
    static const char *const words[] = {"one", "two", "three"};
    #ifdef __ELF__
    extern "C" __attribute__((weak)) void *pick() { return (void *)imported; }
    int NAME(const char *) __attribute__((ifunc("pick")));
    asm(".comm shared, 24, 8");
    #else
    int NAME(const char *);
    #endif
    void *NAME(int n, double x) {
        try { Guard inner; zeroes[n] += NAME(words[n]) * x * 1.7; } catch (int) { return zeroes; }
        switch (n) {
        case 0: imported("a"); case 1: imported("b"); case 2: imported("c"); case 3: imported("d");
        case 4: if (optional) optional();
        }
        return new Shape<3>;
    }
    #ifdef __ELF__
    inline thread_local int depth = 1;
    static thread_local const char *word = "word";
    [[gnu::tls_model("initial-exec")]] extern __thread int quick;
    int pinned() asm("pinned");
    asm(".symver pinned, pinned@V1");
    int NAME() { return depth++ + *word++ + quick + pinned(); }
    #endif"#;

fn clang(triple: &str, name: &str, flags: &[&str]) -> Vec<u8> {
    let mut clang = Command::new(format!("clang-{}", crate::ffi::llvm_version()[0]))
        .args(["-target", triple, &format!("-DNAME={name}"), "-w", "-c", "-o", "-", "-xc++", "-"])
        .args((triple != COFF).then_some("-fPIC"))
        .args((triple == ELF_ARM).then_some("-ffixed-x18"))
        .args(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("this test needs the clang that scripts/setup installs");
    clang.stdin.take().unwrap().write_all(SOURCE.as_bytes()).unwrap();
    let output = clang.wait_with_output().unwrap();
    assert!(output.status.success());
    output.stdout
}

struct CrossLinker {
    compiler: Compiler,
    linker: Linker,
}

impl CrossLinker {
    fn new(triple: &str, tools: Tools) -> Self {
        let compiler = Jit::builder().build_compiler_for(triple).unwrap();
        Self { linker: Linker::new(compiler.target(), 1 << 20, tools).unwrap(), compiler }
    }

    /// Links objects as if they had come from the cache. Every import gets the same address.
    fn link_unchecked(&self, objects: &[&[u8]]) -> Result<()> {
        let objects: Vec<_> = objects.iter().map(|&object| ("test.o", object)).collect();
        let unit = self.linker.open("test", &objects)?;
        let found = vec![Some(libc::abort as *const () as usize & !15); unit.imports().len()];
        unit.link(found).map(drop)
    }

    fn link(&self, objects: &[&[u8]]) -> Result<()> {
        objects
            .iter()
            .try_for_each(|object| link::object::check("test.o", object, self.compiler.target()))?;
        self.link_unchecked(objects)
    }
}

fn contents(object: &[u8], section: &str) -> Range<usize> {
    let (start, size) =
        object::File::parse(object).unwrap().section_by_name(section).unwrap().file_range().unwrap();
    start as usize..(start + size) as usize
}

/// Damages one to three places, with flipped bits and with the values that break range checks.
fn mutate(original: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut object = original.to_vec();
    for _ in 0..random.usize(1..=3) {
        let width = 1 << random.u32(0..4);
        let mut place = || random.usize(..object.len() / width) * width;
        let (at, other) = (place(), place());
        let read =
            |at: usize| object[at..at + width].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        let value = match random.u32(0..8) {
            0..3 => read(at) ^ 1 << random.usize(..8 * width),
            3 => read(at).wrapping_add_signed(random.i64(-8..=8)),
            4 => random.i64(-2..=2) as u64,
            5 => 1 << random.usize(..8 * width),
            6 => read(other),
            _ => random.u64(..),
        };
        object[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
    }
    object
}

/// Links each mutant alone, before a sound object or after one.
fn link_mutants(triple: &str, count: u64, link: fn(&CrossLinker, &[&[u8]]) -> Result<()>) {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("ORCJIT_FIRST_MUTANT", 0), setting("ORCJIT_MUTANTS", count));
    let linker = CrossLinker::new(triple, Tools { debugger: true, perf_map: true });
    let originals =
        [&["-O1"][..], &["-O0", "-ffunction-sections", "-gline-tables-only", "-fdebug-compilation-dir=/"]]
            .map(|flags| clang(triple, "damaged", flags));
    let sound = clang(triple, "sound", &["-O1"]);
    originals.iter().for_each(|original| link(&linker, &[original, &sound]).unwrap());
    let mut linked = 0;
    for seed in first..first + count {
        println!("mutant {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let mutant = mutate(&originals[usize::from(seed % 4 == 0)], &mut random);
        let objects = [&*sound, &mutant, &sound];
        linked +=
            u64::from(link(&linker, &objects[[1..2, 1..2, 0..2, 1..3][random.usize(..4)].clone()]).is_ok());
    }
    println!("{triple}: {linked} of {count} mutants were linked, and the others refused");
    assert!(count < 100 || (count / 10..count * 9 / 10).contains(&linked));
    link(&linker, &[&sound]).unwrap();
}

/// Runs the calling test again in a child, where it runs `scenario` and gets `None`.
fn in_child(scenario: impl FnOnce()) -> Option<Output> {
    const IS_CHILD: &str = "ORCJIT_TEST_SCENARIO";
    if env::var_os(IS_CHILD).is_some() {
        scenario();
        return None;
    }
    let runner =
        env::var_os(format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", env::consts::ARCH.to_uppercase()));
    let mut words = runner.into_iter().chain([env::current_exe().unwrap().into()]);
    let child = Command::new(words.next().unwrap())
        .args(words)
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(IS_CHILD, "mutants")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let perf_map = format!("/tmp/perf-{}.map", child.id());
    let output = child.wait_with_output().unwrap();
    // Only ELF objects are written to the map.
    let _ = fs::remove_file(perf_map);
    Some(output)
}

fn survives_mutants(triple: &str) {
    let Some(output) = in_child(|| link_mutants(triple, 2000, CrossLinker::link)) else { return };
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let last = stdout
        .lines()
        .rfind(|line| line.contains("mutant ") || line.contains("mutants were"))
        .unwrap_or_default();
    assert!(output.status.success() && last.contains("were linked"), "{} at {last}\n{stderr}", output.status);
    println!("{last}");
}

#[test]
fn mutants_of_elf_for_x86_64_link_or_are_refused() {
    survives_mutants(ELF_X86);
}

#[test]
fn mutants_of_elf_for_aarch64_link_or_are_refused() {
    survives_mutants(ELF_ARM);
}

#[test]
fn mutants_of_mach_o_for_x86_64_link_or_are_refused() {
    survives_mutants(MACH_O_X86);
}

#[test]
fn mutants_of_mach_o_for_arm64_link_or_are_refused() {
    survives_mutants(MACH_O_ARM);
}

#[test]
fn mutants_of_coff_link_or_are_refused() {
    survives_mutants(COFF);
}

#[test]
fn control_unchecked_mutants_crash_jitlink() {
    use std::os::unix::process::ExitStatusExt;
    if let Some(output) = in_child(|| link_mutants(ELF_ARM, 20_000, CrossLinker::link_unchecked)) {
        assert!(output.status.signal().is_some(), "{}", output.status);
    }
}

#[test]
fn damage_is_named() {
    let (linker, original) = (CrossLinker::new(ELF_X86, Tools::default()), clang(ELF_X86, "f", &["-O1"]));
    let start = |section| contents(&original, section).start;
    let frames = &original[contents(&original, ".eh_frame")];
    let first_fde = 4 + u64::from(u32::from_le_bytes(*frames.first_chunk().unwrap()));
    let text_size = contents(&original, ".text").len() as u64;
    // The cause, the place and the value to write there, and whether the graph's check also finds it.
    let cases = [
        ("lies outside its section, at offset 0x10000", start(".rela.text"), 0x10000, true),
        ("reaches outside the bytes that it may patch", start(".rela.text"), text_size - 1, true),
        ("names a symbol that does not exist", start(".rela.text") + 12, 0xffff_ffff, false),
        ("is not the null symbol", start(".symtab") + 8, 1, false),
        ("an entry of `.init_array` is not a function", start(".rela.init_array") + 16, 0x10000, false),
        ("unwind table is malformed", start(".eh_frame") + first_fde as usize + 4, first_fde + 5, false),
    ];
    for (cause, at, value, is_found_in_graph) in cases {
        let mut object = original.clone();
        object[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes());
        let error = linker.link(&[&object]).expect_err(cause).to_string();
        assert!(error.contains(cause), "{cause}: {error}");
        if is_found_in_graph {
            let error = linker.link_unchecked(&[&object]).expect_err(cause).to_string();
            assert!(error.contains("a relocation in `.text` reaches outside"), "{error}");
        }
    }
}

#[test]
fn a_function_in_a_section_that_is_not_loaded_is_left_out() {
    let (linker, mut object) = (CrossLinker::new(ELF_X86, Tools::default()), clang(ELF_X86, "f", &["-O1"]));
    let file = object::File::parse(&*object).unwrap();
    let comment = file.section_by_name(".comment").unwrap().index().0 as u16;
    // The first symbol after the null one is the file's name, which nothing refers to.
    let symbol = contents(&object, ".symtab").start + 24;
    object[symbol + 4] = object::elf::STT_FUNC.0;
    object[symbol + 6..symbol + 8].copy_from_slice(&comment.to_le_bytes());
    linker.link(&[&clang(ELF_X86, "sound", &["-O1"]), &object]).unwrap();
}

#[test]
fn sound_objects_link_however_they_were_compiled() {
    for triple in [ELF_X86, ELF_ARM, MACH_O_X86, MACH_O_ARM, COFF] {
        let linker = CrossLinker::new(triple, Tools::default());
        let compressed = if triple.contains("linux") { "-gz" } else { "-g" };
        for flags in [&["-O2", "-g", compressed][..], &["-Os", "-fdata-sections", "-fno-plt"]] {
            linker
                .link(&[&clang(triple, "f", flags)])
                .unwrap_or_else(|error| panic!("{triple} {flags:?}: {error}"));
        }
    }
}
