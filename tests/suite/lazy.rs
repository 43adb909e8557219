//! Compiling on lookup.

use std::thread;

use orcjit::{Error, Jit};

use crate::{call, constant, forward, message, padding, start};

fn lazy() -> Jit {
    Jit::builder().lazy(true).build().unwrap()
}

#[test]
fn a_lookup_compiles_only_what_it_reaches_and_only_once() {
    let folder = tempfile::tempdir().unwrap();
    let jit = Jit::builder().lazy(true).dump_dir(folder.path()).build().unwrap();
    let compiled = || {
        let files = std::fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path());
        files
            .filter(|path| path.extension().unwrap() == "s")
            .map(|path| std::fs::read_to_string(path).unwrap())
            .collect::<Vec<_>>()
    };
    let module = jit
        .add_ir(
            "m",
            constant("leaf", 1)
                + &constant("apart", 2)
                + "define i64 @root() { %r = call i64 @leaf()  ret i64 %r }",
        )
        .unwrap();
    assert_eq!((compiled().len(), jit.stats().committed), (0, 0));
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| assert_eq!(call(&module, "root"), 1)))));
    assert_eq!(call(&module, "leaf"), 1);
    assert!(matches!(&compiled()[..], [only] if only.contains("leaf:") && !only.contains("apart")));
}

#[test]
fn parts_share_their_private_state_at_any_distance() {
    let ir = "
        @count = internal global i64 0
        @local = internal thread_local global i64 0
        @table = private constant [1 x ptr] [ptr @bump]
        @alias = alias i64 (), ptr @a
        define internal i64 @bump() { %old = atomicrmw add ptr @count, i64 1 monotonic  %l = atomicrmw add ptr @local, i64 100 monotonic  %r = add i64 %old, %l  ret i64 %r }
        define i64 @a() { %r = call i64 @bump()  ret i64 %r }
        define i64 @b() { %f = load ptr, ptr @table  %r = call i64 %f()  ret i64 %r }
        define i64 @c() { %r = call i64 @alias()  %n = load i64, ptr @count  %s = add i64 %r, %n  ret i64 %s }";
    crate::support::passes_in_child("orcjit", || {
        for order in [["a", "b"], ["b", "alias"]] {
            let module = Jit::builder().lazy(true).slab_size(1).build().unwrap().add_ir("m", ir).unwrap();
            let first = call(&module, order[0]);
            let _taken = crate::support::space::Taken::around(module.address(order[0]).unwrap(), 8 << 30);
            assert_eq!([first, call(&module, order[1]), call(&module, "c")], [0, 101, 205]);
            assert_eq!(module.address("alias").unwrap(), module.address("a").unwrap());
        }
    });
}

#[test]
fn missing_symbols_fail_the_add_and_bad_code_the_lookup() {
    let jit = lazy();
    assert!(matches!(jit.add_ir("m", forward("never", "absent")), Err(Error::MissingSymbols { .. })));
    let other = if cfg!(target_arch = "x86_64") {
        "i32 @llvm.aarch64.crc32b(i32 1, i32 2)"
    } else {
        "i32 @llvm.x86.bmi.pdep.32(i32 1, i32 2)"
    };
    for bad in
        [r#"call void asm sideeffect "frobnicate", ""()  %r = add i32 0, 0"#, &format!("%r = call {other}")]
    {
        let declaration = format!("declare {}\n", other.replace(" 1", "").replace(" 2", ""));
        let ir = format!(
            "{declaration} define i32 @bad() {{ {bad}  ret i32 %r }}  define i32 @user() {{ %r = call i32 @bad()  ret i32 %r }}"
        );
        let module = jit.add_ir("m", ir + &constant("good", 5) + &padding(100)).unwrap();
        for name in ["bad", "user", "bad"] {
            assert!(
                message(module.function::<unsafe extern "C" fn() -> i32>(name)).contains("cannot compile")
            );
        }
        assert_eq!(call(&module, "good"), 5);
    }
}

#[test]
fn imports_are_those_of_the_moment_of_adding() {
    let jit = lazy();
    let old = jit.add_ir("old", constant("g", 1)).unwrap();
    let user = jit.add_ir("user", forward("f", "g")).unwrap();
    let _new = jit.add_ir("new", constant("g", 2)).unwrap();
    drop(old);
    assert_eq!((jit.stats().committed, call(&user, "f")), (0, 1));
}

#[test]
fn a_helper_that_the_module_defines_itself_is_used() {
    let ir = "@x = global double 7.0
        define double @fmod(double %a, double %b) { ret double 99.0 }
        define i64 @f() { %x = load double, ptr @x  %m = frem double %x, 3.0  %r = fptosi double %m to i64  ret i64 %r }";
    assert_eq!(call(&lazy().add_ir("m", ir).unwrap(), "f"), 99);
}

#[test]
fn what_only_metadata_names_is_not_compiled() {
    let ir = r#"define void @bad() { call void asm sideeffect "frobnicate", ""()  ret void }
        define i64 @f() { ret i64 3 }
        !llvm.module.flags = !{!0}
        !0 = !{i32 5, !"CG Profile", !{!{ptr @f, ptr @bad, i64 1}}}"#;
    for others in [0, 100] {
        assert_eq!(call(&lazy().add_ir("m", padding(others) + ir).unwrap(), "f"), 3);
    }
}

#[test]
fn constructors_set_up_what_later_parts_read() {
    let ir = "@value = internal global i64 0
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @set, ptr null }]
        define internal void @set() { store volatile i64 4, ptr @value  ret void }
        define i64 @f() { %r = load i64, ptr @value  ret i64 %r }";
    let module = lazy().add_ir("m", ir).unwrap();
    assert!(matches!(
        module.function::<unsafe extern "C" fn() -> i64>("f"),
        Err(Error::ConstructorsPending { .. })
    ));
    start(&module);
    assert_eq!(call(&module, "f"), 4);
}

/// Random call graphs over shared private state, looked up in a random order.
#[test]
fn lazy_modules_agree_with_eager_ones() {
    const COUNT: usize = 12;
    let (eager, lazy) = (Jit::new().unwrap(), lazy());
    for seed in 0..crate::support::scaled(20) as u64 {
        let mut random = fastrand::Rng::with_seed(seed);
        // A large module's parts are read in another way.
        let (mut ir, mut exported) = (padding(if seed % 2 == 0 { 0 } else { 100 }), Vec::new());
        for n in 0..COUNT {
            let linkage = ["", "internal", "private", "linkonce_odr", "weak"]
                [if n + 1 == COUNT { 0 } else { random.usize(..5) }];
            exported.extend((!matches!(linkage, "internal" | "private")).then(|| format!("f{n}")));
            let first =
                if n == 0 { "add i64 1, 0".into() } else { format!("call i64 @f{}()", random.usize(..n)) };
            let (state, constant) = (random.usize(..=n), random.usize(..=n));
            ir += &format!(
                "@s{n} = internal global i64 {n}  @c{n} = private constant ptr @s{state}
                 define {linkage} i64 @f{n}() {{ %a = {first}  %p = load ptr, ptr @c{constant}  %r = atomicrmw add ptr %p, i64 %a monotonic  ret i64 %r }}\n"
            );
        }
        let modules = [&eager, &lazy].map(|jit| jit.add_ir("m", &ir).unwrap());
        for _ in 0..COUNT {
            let name = random.choice(&exported).unwrap();
            assert_eq!(call(&modules[0], name), call(&modules[1], name), "seed {seed}, {name}");
        }
    }
}

/// A part that is most of a large module is made by dropping the rest: from the module itself if that is
/// still kept, and otherwise from its bitcode.
#[test]
fn the_largest_part_and_the_others_share_their_globals_in_any_order() {
    let sums: String = (0..6000).map(|n| format!("%v{} = add i64 %v{n}, 1\n", n + 1)).collect();
    let ir = format!(
        r#"@count = internal global i64 0
        @mine = thread_local global i64 3
        @unused = global ptr @small
        @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 1, ptr @set_up, ptr null }}]
        @other_name = alias i64 (), ptr @next
        @unused_name = alias i64 (), ptr @small
        define internal void @set_up() {{ store i64 10, ptr @count  ret void }}
        define weak i64 @next() {{ %old = atomicrmw add ptr @count, i64 1 monotonic  ret i64 %old }}
        define i64 @small() {{ %n = call i64 @other_name()  store i64 4, ptr @mine  ret i64 %n }}
        define i64 @large() {{
          %v0 = call i64 @other_name()
          {sums}
          %mine = load i64, ptr @mine  %sum = add i64 %v6000, %mine  ret i64 %sum }}"#
    );
    for level in [0, 2] {
        let jit = Jit::builder().lazy(true).opt_level(level).build().unwrap();
        let add = || jit.add_ir("m", &ir).inspect(start).unwrap();
        let module = add();
        assert_eq!(call(&module, "large"), 6013);
        let compiled = module.report().llvm_functions;
        assert_eq!(["small", "unused_name", "large"].map(|name| call(&module, name)), [11, 12, 6017]);
        assert_eq!(module.report().llvm_functions, compiled + 1);
        let module = add();
        assert_eq!(["small", "large", "next"].map(|name| call(&module, name)), [10, 6015, 12]);
    }
}
