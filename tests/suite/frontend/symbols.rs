//! Finding definitions by name and by address, and reading sections.

use orcjit::{Error, Input, Jit};

use super::eager_and_lazy;
use crate::support::modules::quick;
use crate::{call, constant, forward};

/// `inner` and `innermost` give their own addresses.
const NESTED: &str = r#"
    @table = global [5 x i64] zeroinitializer
    @mine = thread_local global i64 0
    define private i64 @"innermost'1"() { ret i64 ptrtoint (ptr @"innermost'1" to i64) }
    define internal i64 @inner() { ret i64 ptrtoint (ptr @inner to i64) }
    define i64 @f() { %r = call i64 @inner()  ret i64 %r }
    define hidden i64 @g() { %r = call i64 @"innermost'1"()  ret i64 %r }"#;

#[test]
fn symbol_at_names_every_byte_of_every_function_until_it_unloads() {
    for jit in eager_and_lazy(quick()) {
        let first = constant("first", 1);
        for inputs in
            [vec![Input::ir("nested", NESTED)], vec![Input::ir("first", &first), Input::ir("nested", NESTED)]]
        {
            let module = jit.add_all(inputs).unwrap();
            let [f, g] = ["f", "g"].map(|name| module.address(name).unwrap());
            let [inner, innermost] = ["f", "g"].map(|name| call(&module, name) as usize);
            for (name, address) in [("f", f), ("g", g), ("inner", inner), ("innermost'1", innermost)] {
                let symbol = jit.symbol_at(address).expect(name);
                assert_eq!((symbol.address(), symbol.module().name()), (address, module.name()));
                assert!(
                    symbol.size() >= 4 && symbol.range().all(|at| jit.symbol_at(at).unwrap().name() == name)
                );
                assert!(jit.symbol_at(symbol.range().end).is_none_or(|next| next.name() != name));
            }
            assert!(
                [0, usize::MAX, module.address("table").unwrap()]
                    .iter()
                    .all(|&at| jit.symbol_at(at).is_none())
            );
            drop(module);
            assert!(jit.symbol_at(f).is_none() && jit.symbol_at(innermost).is_none());
        }
    }
}

#[test]
fn symbols_lists_what_can_be_looked_up() {
    for jit in eager_and_lazy(quick()) {
        let module = jit.add_ir("nested", NESTED).unwrap();
        let symbols = module.symbols().unwrap();
        assert_eq!(symbols.iter().map(|symbol| symbol.name()).collect::<Vec<_>>(), ["f", "g", "table"]);
        assert!(symbols.iter().all(|symbol| symbol.address() == module.address(symbol.name()).unwrap()));
        assert_eq!(symbols[0].range(), jit.symbol_at(symbols[0].address()).unwrap().range());
        assert_eq!(symbols[2].size(), if cfg!(windows) { 0 } else { 40 });
    }
}

#[test]
fn the_jits_address_is_what_a_new_module_would_bind() {
    static HOSTS: u8 = 0;
    for jit in eager_and_lazy(quick()) {
        jit.define_data("hosts", &HOSTS).unwrap();
        let _modules = [jit.add_ir("old", NESTED).unwrap(), jit.add_ir("new", forward("f", "rand")).unwrap()];
        for name in ["hosts", "f", "table", "malloc", "__udivti3"] {
            let ir = format!(
                "@{name} = external global i8  define i64 @at() {{ ret i64 ptrtoint (ptr @{name} to i64) }}"
            );
            assert_eq!(
                jit.address(name).unwrap(),
                call(&jit.add_ir("user", ir).unwrap(), "at") as usize,
                "{name}"
            );
        }
        assert!(
            ["g", "inner", "", "a\0b"]
                .iter()
                .all(|name| matches!(jit.address(name), Err(Error::NotFound { .. })))
        );
    }
}

#[test]
fn a_section_is_as_it_was_linked_and_only_if_it_is_read_only() {
    let [constants, variables] =
        if cfg!(target_os = "macos") { ["__TEXT,__roots", "__DATA,__state"] } else { ["roots", "state"] };
    let ir = format!(
        "@a = internal constant i64 7, section \"{constants}\"
         @b = constant i64 8, section \"{constants}\"
         @c = global i64 9, section \"{variables}\""
    );
    for jit in eager_and_lazy(quick()) {
        let module = jit.add_ir("sections", &ir).unwrap();
        assert_eq!(module.section(constants).unwrap(), [7u64, 8].map(u64::to_ne_bytes).concat());
        assert_eq!([variables, "missing", ""].map(|name| module.section(name)), [None; 3]);
    }
}

#[test]
fn stack_maps_name_their_functions_at_their_addresses() {
    let ir = r#"declare void @collect()
        define ptr addrspace(1) @f(ptr addrspace(1) %o) gc "statepoint-example" { call void @collect()  ret ptr addrspace(1) %o }"#;
    for jit in eager_and_lazy(Jit::builder().passes("default<O2>,rewrite-statepoints-for-gc")) {
        jit.define_closure("collect", || ()).unwrap();
        let module = jit.add_ir("gc", ir).unwrap();
        let maps = module.section(".llvm_stackmaps").unwrap();
        assert_eq!((maps[0], &maps[4..8]), (3, &1u32.to_ne_bytes()[..]));
        assert_eq!(maps[16..24], module.address("f").unwrap().to_ne_bytes());
    }
}
