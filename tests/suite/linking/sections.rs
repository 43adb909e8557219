//! Sections of one name are one run of memory, and symbols may lie outside theirs.

use orcjit::{Input, Jit};

use super::modes::{bounds_of, in_every_mode, in_list, listed};
use crate::call;
use crate::support::modules::refused;

#[test]
fn constants_and_variables_of_several_inputs_are_one_list() {
    let list = in_list("list");
    let constant = format!("@a = constant i64 1, {list}\n{}", bounds_of("list"));
    let variable = format!(
        "@b = global i64 2, {list}\ndefine i64 @bump() {{ %old = atomicrmw add ptr @b, i64 5 monotonic  ret i64 %old }}"
    );
    let more = format!("@c = constant i64 3, {list}");
    for (inputs, expected) in
        [([&constant, &variable, &more], [1, 7, 3]), ([&variable, &more, &constant], [7, 3, 1])]
    {
        in_every_mode(&inputs.map(String::as_str), &[], |module, mode| {
            assert_eq!((call(module, "bump"), listed(module)), (2, expected.to_vec()), "{mode}");
        });
    }
}

#[test]
fn the_parts_of_a_list_in_one_input_keep_their_order() {
    // Each COMDAT has a section of its own, and a pointer makes a constant's writable.
    let entry = |n: i64| {
        let kind = if n % 3 == 0 { "global" } else { "constant" };
        format!("$e{n} = comdat any  @e{n} = weak_odr {kind} i64 {n}, {}, comdat\n", in_list("list"))
    };
    let ir = String::from_iter((1..40).map(entry)) + &bounds_of("list");
    for inputs in [&[&*ir][..], &["@other = global i64 0", &ir]] {
        in_every_mode(inputs, &[], |module, mode| {
            assert_eq!(listed(module), Vec::from_iter(1..40), "{mode}")
        });
    }
}

#[test]
fn aliases_reach_past_their_section_and_lie_before_it() {
    let table = "@table = global [4 x i64] [i64 1, i64 2, i64 3, i64 4]
        @end_of_table = alias i64, getelementptr (i64, ptr @table, i64 4)
        @beyond = weak alias i64, getelementptr (i64, ptr @table, i64 1000)
        @before = alias i64, getelementptr (i64, ptr @table, i64 -1000)
        @local = internal alias i64, getelementptr (i64, ptr @table, i64 -7)
        @pointer = global ptr @local
define i64 @via_local() { %p = load ptr, ptr @pointer  %q = getelementptr i64, ptr %p, i64 8
          %n = load i64, ptr %q  ret i64 %n }";
    let user = "@beyond = external global i64
define i64 @address() { ret i64 ptrtoint (ptr @beyond to i64) }";
    let check = |module: &orcjit::JitModule, mode: &str| {
        let offset = |name| module.address(name).unwrap() as i64 - module.address("table").unwrap() as i64;
        assert_eq!(["end_of_table", "beyond", "before"].map(offset), [32, 8000, -8000], "{mode}");
        assert_eq!(call(module, "via_local"), 2, "{mode}");
    };
    in_every_mode(&[table], &[], check);
    in_every_mode(&[user, table], &[], |module, mode| {
        check(module, mode);
        assert_eq!(call(module, "address") as usize, module.address("beyond").unwrap(), "{mode}");
    });
    let far = "@table = global i64 1  @far = alias i8, getelementptr (i8, ptr @table, i64 1500000000)";
    refused(&Jit::new().unwrap(), far, &["`far` lies outside its section"]);
}

#[test]
fn code_and_writable_data_of_one_name_stay_apart() {
    let data = "@g = global i64 1, section \"both\"";
    let code = "@g = external global i64
        define i64 @f() section \"both\" { %old = atomicrmw add ptr @g, i64 1 monotonic  ret i64 %old }";
    let jit = Jit::new().unwrap();
    let module = jit.add_all([Input::ir("data", data), Input::ir("code", code)]).unwrap();
    assert_eq!([call(&module, "f"), call(&module, "f")], [1, 2]);
    if cfg!(target_os = "linux") {
        let bounds = bounds_of("both");
        let error = crate::message(jit.add_all([data, code, &bounds].map(|ir| Input::ir("m", ir))));
        assert!(error.contains("section `both` holds both code and writable data"), "{error}");
    }
}

#[cfg(target_os = "linux")]
mod elf {
    use super::*;
    use crate::support::clang;

    fn assemble(source: &str) -> Vec<u8> {
        clang(&["-xassembler", "-c"], source)
    }

    #[test]
    fn zero_fill_lies_among_content() {
        let part = |flags, content| format!(".section list,{flags}\n.p2align 3\n{content}\n");
        let mixed = part("\"a\",@progbits,unique,1", ".quad 1")
            + &part("\"aw\",@nobits,unique,2", ".zero 16")
            + &part("\"\",@progbits,unique,3", ".quad 99")
            + &part("\"aw\",@progbits,unique,4", ".quad 2");
        let (unloaded, zeroes) = (part("\"\",@progbits", ".quad 99"), part("\"aw\",@nobits", ".zero 8"));
        let objects = [unloaded, zeroes, mixed].map(|source| assemble(&source));
        in_every_mode(&[&bounds_of("list")], &objects.each_ref().map(Vec::as_slice), |module, mode| {
            assert_eq!(listed(module), [0, 1, 0, 0, 2], "{mode}");
        });
    }

    #[test]
    fn an_object_may_have_more_sections_than_its_header_can_count() {
        let parts = (0..66_000).map(|n| format!(".section list,\"a\",@progbits,unique,{n}\n.quad {n}\n"));
        let object = assemble(&(String::from_iter(parts) + ".globl last\nlast:\n.size last, 8"));
        let bounds = bounds_of("list");
        let module =
            Jit::new().unwrap().add_all([Input::object("o", &object), Input::ir("m", &bounds)]).unwrap();
        assert!(listed(&module).into_iter().eq(0..66_000));
    }

    #[test]
    fn the_tables_of_constructors_have_bounds() {
        let ir = "@llvm.global_ctors = appending global [3 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @c, ptr null},
              {i32, ptr, ptr} {i32 1000, ptr @b, ptr null}, {i32, ptr, ptr} {i32 200, ptr @a, ptr null}]
            @__init_array_start = external hidden global ptr  @__init_array_end = extern_weak hidden global ptr
            @__fini_array_start = external global ptr  @__fini_array_end = external global ptr
            @bounds = constant [2 x ptr] [ptr @__init_array_start, ptr @__init_array_end]
            @runs = global i64 0
define void @a() { atomicrmw add ptr @runs, i64 1 monotonic  ret void }
define void @b() { atomicrmw add ptr @runs, i64 1 monotonic  ret void }
define void @c() { %n = atomicrmw add ptr @runs, i64 1 monotonic  ret void }
define i64 @count() { %n = load i64, ptr @runs  ret i64 %n }
define i64 @first() { %f = load i64, ptr @__init_array_start  ret i64 %f }
define i64 @destructors() { %n = sub i64 ptrtoint (ptr @__fini_array_end to i64), ptrtoint (ptr @__fini_array_start to i64)  ret i64 %n }";
        in_every_mode(&[ir], &[], |module, mode| {
            let functions = ["a", "b", "c"].map(|name| module.address(name).unwrap() as i64);
            assert_eq!(listed(module), functions, "{mode}");
            assert_eq!(
                ["first", "destructors", "count"].map(|name| call(module, name)),
                [functions[0], 0, 3],
                "{mode}"
            );
        });
    }

    #[test]
    fn the_names_of_an_executables_layout_link_or_are_explained() {
        let source = r#"
            #include <elf.h>
            #include <string.h>
            #define HIDDEN __attribute__((visibility("hidden")))
            extern HIDDEN const Elf64_Ehdr __ehdr_start;
            extern HIDDEN __attribute__((weak)) char __executable_start, _end, _edata, __bss_start, _DYNAMIC, __start_none;
            long header(void) { return !memcmp(__ehdr_start.e_ident, ELFMAG, 4) && __ehdr_start.e_phnum == 0; }
            long absent(void) { return !&__executable_start + !&_end + !&_edata + !&__bss_start + !&_DYNAMIC + !&__start_none; }"#;
        let jit = Jit::new().unwrap();
        for form in ["-c", "-emit-llvm"] {
            let input = clang(&["-xc", "-O1", "-fPIC", "-c", form], source);
            let module = jit.add_all([Input::bytes("m", &input)]).unwrap();
            assert_eq!([call(&module, "header"), call(&module, "absent")], [1, 6]);
        }
        let user = |name| format!("@{name} = external global i8  @p = global ptr @{name}");
        for name in ["etext", "_end", "__executable_start"] {
            refused(&jit, user(name), &[&format!("`{name}`"), "an executable's layout"]);
        }
        let _own = jit.add_ir("own", "@end = global i8 0").unwrap();
        let _user = jit.add_ir("user", user("end")).unwrap();
    }
}
