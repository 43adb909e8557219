//! Links data for every object format, and reads it back. Nothing that is linked here is run.

use std::slice;

use crate::link::{self, Linked, Linker, Tools};
use crate::{Input, Jit};

const COFF: &str = "x86_64-pc-windows-msvc";

/// Checks, links and gives `inspect` the objects of `inputs`, which import nothing that they need.
fn link(triple: &str, inputs: &[&str], inspect: impl FnOnce(&Linked)) {
    let compiler = Jit::builder().passes("").build_compiler_for(triple).unwrap();
    let linker = Linker::new(compiler.target(), 1 << 20, Tools { debugger: true, perf_map: false }).unwrap();
    let objects = Vec::from_iter(inputs.iter().map(|ir| compiler.object(Input::ir("test", ir)).unwrap()));
    objects.iter().for_each(|object| link::object::check("test", object, compiler.target()).unwrap());
    let objects = Vec::from_iter(objects.iter().map(|object| ("test", &**object)));
    let unit = linker.open("test", &objects).unwrap();
    let found = vec![None; unit.imports().len()];
    inspect(&unit.link(found).unwrap());
}

fn address(linked: &Linked, name: &str) -> usize {
    linked.symbols.iter().find(|symbol| *symbol.name == *name.as_bytes()).unwrap().address
}

fn words<'a>(linked: &'a Linked, name: &str, count: usize) -> &'a [usize] {
    // SAFETY: the callers' IR has this many words there, and `linked` keeps them mapped.
    unsafe { slice::from_raw_parts(address(linked, name) as *const usize, count) }
}

#[test]
fn aliases_may_lie_outside_their_section() {
    let table = "@table = global [2 x ptr] [ptr @local, ptr @table]
        @end_of_table = alias i64, getelementptr (i64, ptr @table, i64 2)
        @beyond = weak alias i64, getelementptr (i64, ptr @table, i64 1000)
        @before = hidden alias i64, getelementptr (i64, ptr @table, i64 -1000)
        @local = internal alias i64, getelementptr (i64, ptr @table, i64 77)";
    let user = "@beyond = external global i64  @before = external global i64
        @pointers = global [2 x ptr] [ptr @beyond, ptr @before]";
    for triple in [COFF, "x86_64-apple-macosx11.0.0", "arm64-apple-macosx11.0.0", "aarch64-unknown-linux-gnu"]
    {
        // LLVM makes a weak alias local in Mach-O, wherever it lies.
        let table = &*if triple.contains("apple") { table.replace("weak ", "") } else { table.into() };
        for inputs in [[table, user], [user, table]] {
            link(triple, &inputs, |linked| {
                let start = address(linked, "table");
                let aliases = ["end_of_table", "beyond", "before"].map(|name| address(linked, name));
                assert_eq!(aliases, [start + 16, start + 8000, start - 8000], "{triple}");
                assert_eq!(words(linked, "table", 2), [start + 77 * 8, start], "{triple}");
                assert_eq!(words(linked, "pointers", 2), &aliases[1..], "{triple}");
            });
        }
    }
}

#[test]
fn coffs_grouped_sections_are_one_list_whatever_their_flags() {
    let first = r#"@last = constant i64 6, section "list$z"  @first = constant i64 1, section "list$a"
        $b = comdat any  @b = global i64 2, section "list$m", comdat
        $c = comdat any  @c = constant i64 3, section "list$m", comdat
        $d = comdat any  @d = global i64 4, section "list$m", comdat"#;
    let second = r#"@e = constant i64 5, section "list$n"
        module asm ".section list$m,\22bw\22"  module asm ".p2align 3"  module asm ".zero 8""#;
    link(COFF, &[first, second], |linked| assert_eq!(words(linked, "first", 7), [1, 2, 3, 4, 0, 5, 6]));
}

#[test]
fn the_constructor_of_a_lost_comdat_of_coff_is_not_placed() {
    let copy = "$key = comdat any  @key = global i64 0, comdat  define internal void @init() comdat($key) { ret void }
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @init, ptr @key}]";
    link(COFF, &[copy; 3], |linked| {
        assert_eq!(linked.image.section(b".CRT$XC").unwrap().len(), 8);
        assert_eq!((linked.image.functions.len(), linked.image.size() < 64), (1, true));
    });
}

#[test]
fn a_lost_comdat_of_coff_leaves_its_lists_though_it_is_referred_to() {
    let copy = |n: usize| {
        format!(
            r#"$key = comdat any  @key = global i64 {n}, comdat  declare dso_local void @missing()
               @entry = internal global i64 {n}, section "list$m", comdat($key)
               @keeps{n} = global ptr @entry
               {}"#,
            if n == 2 {
                "define internal void @f() comdat($key) { call void @missing()  ret void }"
            } else {
                ""
            }
        )
    };
    let ends = r#"@first = constant i64 7, section "list$a"  @last = constant i64 9, section "list$z""#;
    link(COFF, &[&copy(1), &copy(2), ends], |linked| {
        assert_eq!((words(linked, "key", 1), words(linked, "first", 3)), (&[1][..], &[7, 1, 9][..]));
        // SAFETY: the pointer is to a word of the same image.
        assert_eq!(unsafe { *(words(linked, "keeps2", 1)[0] as *const usize) }, 2);
    });
}
