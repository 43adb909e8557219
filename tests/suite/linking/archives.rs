//! Static archives.

use orcjit::{Error, Input, Jit, JitBuilder};

use crate::support::modules::quick;
use crate::{call, constant, forward, message, start};

fn object(ir: &str) -> Vec<u8> {
    quick().build_compiler().unwrap().object(Input::ir("member", ir)).unwrap()
}

fn bitcode(ir: &str) -> Vec<u8> {
    let context = orcjit::inkwell::context::Context::create();
    let terminated = format!("{ir}\0");
    let buffer = orcjit::inkwell::memory_buffer::MemoryBuffer::create_from_memory_range_copy(
        terminated.as_bytes(),
        "m",
    );
    context.create_module_from_ir(buffer).unwrap().write_bitcode_to_memory().as_slice().to_vec()
}

/// An archive in GNU's format. Its index has the names that come with each member, and it has none if no
/// member comes with any.
fn archive(members: &[(&[&str], Vec<u8>)]) -> Vec<u8> {
    let entry = |name: &str, content: &[u8]| {
        let header = format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, content.len());
        [header.as_bytes(), content, &b"\n"[..content.len() % 2]].concat()
    };
    let entries =
        Vec::from_iter((0..).zip(members).map(|(number, (_, bytes))| entry(&format!("{number}.o/"), bytes)));
    let prefix = if cfg!(target_os = "macos") { "_" } else { "" };
    let index = |mut offset: usize| {
        let (mut offsets, mut names) = (Vec::new(), String::new());
        for ((symbols, _), entry) in members.iter().zip(&entries) {
            offsets.extend(symbols.iter().flat_map(|_| (offset as u32).to_be_bytes()));
            names.extend(symbols.iter().map(|symbol| format!("{prefix}{symbol}\0")));
            offset += entry.len();
        }
        let table = [&(offsets.len() as u32 / 4).to_be_bytes()[..], &offsets, names.as_bytes()].concat();
        if offsets.is_empty() { Vec::new() } else { entry("/", &table) }
    };
    [b"!<arch>\n".to_vec(), index(8 + index(0).len()), entries.concat()].concat()
}

fn builders() -> [JitBuilder; 4] {
    [quick(), Jit::builder().threads(2), Jit::builder().tiered(true), quick().lazy(true)]
}

#[test]
fn only_needed_members_are_linked_in_any_order_of_archives() {
    for (compile, is_indexed) in
        [(object as fn(&str) -> _, true), (object, false), (bitcode, true), (bitcode, false)]
    {
        let member =
            |names: &'static [&'static str], ir: String| (if is_indexed { names } else { &[] }, compile(&ir));
        // The calls go from the first archive to the second, and back.
        let first = archive(&[
            member(&["last"], constant("last", 42)),
            member(&["unused"], forward("unused", "missing")),
            member(&["entry"], forward("entry", "middle")),
        ]);
        let second = archive(&[member(&["middle"], forward("middle", "last"))]);
        let main = forward("f", "entry");
        for (builder, turn) in builders().into_iter().zip(0..) {
            let mut inputs =
                [Input::ir("main", &main), Input::bytes("a.a", &first), Input::object("b.a", &second)];
            inputs.rotate_left(turn % 3);
            let module = builder.build().unwrap().add_all(inputs).unwrap();
            assert_eq!(call(&module, "f"), 42);
            module.optimize_all().unwrap();
            assert_eq!(call(&module, "f"), 42);
            assert!(matches!(module.address("unused"), Err(Error::NotFound { .. })));
        }
    }
}

#[test]
fn inputs_the_host_and_earlier_archives_come_first() {
    extern "C" fn hosts() -> i64 {
        3
    }
    let [one, two] = [1, 2].map(|value| archive(&[(&["g"], object(&constant("g", value)))]));
    let (jit, main, own) = (quick().build().unwrap(), forward("f", "g"), constant("g", 4));
    let result = |more: &[&[u8]]| {
        let inputs = more.iter().map(|bytes| Input::bytes("more", *bytes)).chain([Input::ir("main", &main)]);
        call(&jit.add_all(inputs).unwrap(), "f")
    };
    let _other = jit.add_ir("other", constant("g", 5)).unwrap();
    assert_eq!([result(&[&one, &two]), result(&[&two, &one]), result(&[&one, own.as_bytes()])], [1, 2, 4]);
    jit.define("g", hosts as extern "C" fn() -> i64).unwrap();
    assert_eq!(result(&[&one]), 3);
}

#[test]
fn a_weak_reference_takes_no_member_and_hides_no_strong_one() {
    let weak = "declare extern_weak i64 @g()  define i64 @has() { %c = icmp ne ptr @g, null  %r = zext i1 %c to i64  ret i64 %r }";
    let (jit, library, strong) =
        (quick().build().unwrap(), archive(&[(&["g"], object(&constant("g", 1)))]), forward("f", "g"));
    let inputs = || vec![Input::ir("weak", weak), Input::bytes("lib.a", &library)];
    assert_eq!(call(&jit.add_all(inputs()).unwrap(), "has"), 0);
    assert_eq!(
        call(&jit.add_all(inputs().into_iter().chain([Input::ir("strong", &strong)])).unwrap(), "has"),
        1
    );
}

#[test]
fn a_member_brings_its_thread_locals_and_constructors() {
    let member = "@count = thread_local global i64 1
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @init, ptr null }]
        define internal void @init() { store i64 7, ptr @count  ret void }";
    let main = "@count = external thread_local global i64  define i64 @f() { %n = load i64, ptr @count  ret i64 %n }";
    for library in
        [archive(&[(&["count"], bitcode(member))]), archive(&[(&["__emutls_v.count"], object(member))])]
    {
        let module = quick()
            .build()
            .unwrap()
            .add_all([Input::ir("main", main), Input::bytes("lib.a", &library)])
            .unwrap();
        start(&module);
        assert_eq!(call(&module, "f"), 7);
    }
}

#[test]
fn a_loaded_archive_serves_later_modules_once() {
    let counter = "@n = internal global i64 0
        define i64 @next() { %n = load i64, ptr @n  %m = add i64 %n, 1  store i64 %m, ptr @n  ret i64 %m }";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libcount.a"), archive(&[(&["next"], object(counter))])).unwrap();
    for builder in builders() {
        let jit = builder.library_dir(folder.path()).build().unwrap();
        // SAFETY: loading an archive runs no code.
        unsafe { jit.link_library("count") }.unwrap();
        let modules = ["f", "g"].map(|name| jit.add_ir(name, forward(name, "next")).unwrap());
        assert_eq!([call(&modules[0], "f"), call(&modules[1], "g")], [1, 2]);
    }
}

#[test]
fn a_library_that_the_ir_asks_for_is_loaded_on_request_or_named() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libasked.a"), archive(&[(&["g"], object(&constant("g", 9)))]))
        .unwrap();
    let asking = |name: &str| {
        let request = match std::env::consts::OS {
            "linux" => format!("!llvm.dependent-libraries = !{{!0}}  !0 = !{{!\"{name}\"}}"),
            "macos" => format!("!llvm.linker.options = !{{!0}}  !0 = !{{!\"-l{name}\"}}"),
            _ => format!("!llvm.linker.options = !{{!0}}  !0 = !{{!\"/DEFAULTLIB:{name}.lib\"}}"),
        };
        format!("{}\n{request}", forward("f", "g"))
    };
    // The second JIT of each kind finds the request in the cache.
    for builder in builders().into_iter().chain(builders()) {
        let builder = builder.library_dir(folder.path()).cache_dir(folder.path().join("cache"));
        let refused = message(builder.clone().build().unwrap().add_ir("m", asking("asked")));
        assert!(refused.contains("asks for the library `asked"), "{refused}");
        // SAFETY: only an archive is found.
        let jit = || unsafe { builder.clone().autolink(true) }.build().unwrap();
        assert_eq!(call(&jit().add_ir("m", asking("asked")).unwrap(), "f"), 9);
        assert_eq!(call(&jit().add_object("m", object(&asking("asked"))).unwrap(), "f"), 9);
        assert!(
            message(jit().add_ir("m", asking("absent")))
                .contains("cannot load -labsent: no library folder has")
        );
        let (unneeded, own) = (asking("absent"), constant("g", 1));
        assert_eq!(call(&jit().add_all([Input::ir("m", &unneeded), Input::ir("g", &own)]).unwrap(), "f"), 1);
    }
}

#[test]
fn errors_name_the_archive_and_its_member() {
    let (jit, main) = (quick().build().unwrap(), forward("f", "g"));
    let with = |library: &[u8]| jit.add_all([Input::ir("main", &main), Input::bytes("lib.a", library)]);
    let whole = archive(&[(&["g"], object(&constant("g", 1)))]);
    assert!(message(with(&archive(&[(&["g"], b"\x7fELF".to_vec())]))).starts_with("lib.a(0.o) "));
    assert!(
        message(with(&whole[..whole.len() - 9])).starts_with("lib.a is a static library that is damaged")
    );
    assert!(message(jit.add_object("lib.a", &whole)).contains("no other input needs any of its members"));
    assert!(message(jit.add_ir("lib.a", &whole)).contains("is a static library, not IR"));
    // Damage to the headers and the index is an error or is harmless.
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..300 {
        let mut damaged = whole.clone();
        damaged[random.usize(8..138)] = random.u8(..);
        let _ = with(&damaged);
    }
    assert_eq!(call(&with(&whole).unwrap(), "f"), 1);
}

#[test]
#[cfg(feature = "cli")]
fn the_command_takes_archives_as_files_and_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let main =
        "declare i64 @g()  define i32 @main() { %n = call i64 @g()  %r = trunc i64 %n to i32  ret i32 %r }";
    std::fs::write(folder.path().join("libmain.a"), archive(&[(&["main"], bitcode(main))])).unwrap();
    std::fs::write(folder.path().join("libg.a"), archive(&[(&["g"], object(&constant("g", 42)))])).unwrap();
    for arguments in [
        &["libg.a", "libmain.a"][..],
        &["libmain.a", "-L.", "-lg"],
        &["-l", ":libg.a", "-L", ".", "libmain.a"],
    ] {
        let output =
            crate::support::orcjit().current_dir(&folder).arg("run").args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(42), "{output:?}");
    }
}
