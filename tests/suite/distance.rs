//! Code that lands anywhere.

use orcjit::Jit;

use crate::call;
use crate::support::{self, churn, distance, passes_in_child, scaled};

#[test]
fn modules_link_with_all_nearby_address_space_taken() {
    let rounds = scaled(200) as u64;
    passes_in_child("one slab", || assert_eq!(distance::with_orcjit(Jit::builder(), rounds).unwrap(), 0));
    passes_in_child("a slab each", || {
        let far = distance::with_orcjit(Jit::builder().slab_size(1), rounds).unwrap();
        assert!(far as u64 > rounds / 4, "only {far} modules were far from the last");
    });
    #[cfg(target_os = "linux")]
    support::fails_in_child("stock LLJIT", &["out of range", "SIGSEGV", "Failed to materialize"], || {
        let jit = support::peers::Lljit::new(orcjit::inkwell::OptimizationLevel::None);
        distance::host_symbols().into_iter().for_each(|(name, address)| jit.define(name, address));
        distance::chain(rounds, |ir, name| Ok(jit.add_ir(ir, name)?.0)).unwrap();
    });
}

#[test]
fn threads_compile_while_another_maps_gigabytes() {
    passes_in_child("orcjit", || drop(churn::run(Jit::builder(), scaled(2000) as u64).unwrap()));
}

#[test]
fn builtins_are_reached_from_any_distance() {
    passes_in_child("orcjit", || {
        let jit = Jit::builder().slab_size(1).build().unwrap();
        let ir = "@x = global fp128 0xL00000000000000004002400000000000
            define i64 @f() { %x = load fp128, ptr @x  %y = fmul fp128 %x, %x  %r = fptosi fp128 %y to i64  ret i64 %r }";
        // Elsewhere, compiler-rt has no helpers for fp128.
        let ir = if cfg!(target_os = "linux") {
            ir
        } else {
            "@x = global i128 1000  @y = global i128 10
             define i64 @f() { %x = load i128, ptr @x  %y = load i128, ptr @y  %q = sdiv i128 %x, %y  %r = trunc i128 %q to i64  ret i64 %r }"
        };
        let first = jit.add_ir("near", ir).unwrap();
        let _taken = support::space::Taken::around(first.address("f").unwrap(), 8 << 30);
        let second = jit.add_ir("far", ir).unwrap();
        assert!(first.address("f").unwrap().abs_diff(second.address("f").unwrap()) > 4 << 30);
        assert_eq!([call(&first, "f"), call(&second, "f")], [100; 2]);
    });
}

#[test]
fn weak_definitions_are_shared_at_any_distance() {
    let ir = "$inline = comdat any
        @weak = weak global i64 0  @common = common global i64 0
        @inline = linkonce_odr global [2 x i64] zeroinitializer, comdat
        @own = internal global i64 0  @alias = weak alias i64, ptr @own
        @local = weak thread_local global i64 0
        define weak i64 @function() { ret i64 1 }
        define i64 @address() { ret i64 ptrtoint (ptr @function to i64) }
        define internal i64 @bump(ptr %p) alwaysinline {
          %old = load i64, ptr %p  %one = call i64 @function()  %new = add i64 %old, %one
          store i64 %new, ptr %p  ret i64 %new
        }
        define i64 @count() {
          %a = call i64 @bump(ptr @weak)  %b = call i64 @bump(ptr @common)
          %c = call i64 @bump(ptr getelementptr (i8, ptr @inline, i64 8))
          %d = call i64 @bump(ptr @alias)  %e = call i64 @bump(ptr @local)
          %ab = add i64 %a, %b  %cd = add i64 %c, %d  %abcd = add i64 %ab, %cd  %sum = add i64 %abcd, %e
          ret i64 %sum
        }";
    passes_in_child("orcjit", || {
        for (level, lazy) in [(0, false), (2, false), (2, true)] {
            let jit =
                Jit::builder().share_weak(true).opt_level(level).lazy(lazy).slab_size(1).build().unwrap();
            let first = jit.add_ir("near", ir).unwrap();
            assert_eq!((call(&first, "count"), call(&first, "address") != 0), (5, true));
            let _taken = support::space::Taken::around(first.address("weak").unwrap(), 8 << 30);
            let second = jit.add_ir("far", ir).unwrap();
            assert!(first.address("weak").unwrap().abs_diff(second.address("count").unwrap()) > 4 << 30);
            assert_eq!(
                [call(&second, "count"), call(&first, "count")],
                [10, 15],
                "level {level}, lazy: {lazy}"
            );
            assert_eq!(call(&second, "address"), call(&first, "address"));

            // The control is the same code, compiled without sharing in mind.
            if cfg!(windows) {
                let direct = Jit::new().unwrap().compiler().object(orcjit::Input::ir("direct", ir)).unwrap();
                assert!(matches!(jit.add_object("direct", direct), Err(orcjit::Error::Link { .. })));
            }
        }
    });
}

/// C++'s exception tables refer to type descriptors in this way.
#[test]
#[cfg(windows)]
fn an_offset_from_the_image_base_keeps_its_own_copy_of_a_shared_variable() {
    let ir = r#"@__ImageBase = external constant i8
        @descriptor = weak global i64 42
        @offset = global i32 trunc (i64 sub (i64 ptrtoint (ptr @descriptor to i64), i64 ptrtoint (ptr @__ImageBase to i64)) to i32), section ".xdata"
        define i64 @read() {
          %offset = load i32, ptr @offset  %p = getelementptr i8, ptr @__ImageBase, i32 %offset
          %value = load volatile i64, ptr %p  ret i64 %value
        }"#;
    passes_in_child("orcjit", || {
        let jit = Jit::builder().share_weak(true).opt_level(0).slab_size(1).build().unwrap();
        let first = jit.add_ir("near", ir).unwrap();
        let _taken = support::space::Taken::around(first.address("read").unwrap(), 8 << 30);
        let second = jit.add_ir("far", ir).unwrap();
        assert_eq!(first.address("descriptor").unwrap(), second.address("descriptor").unwrap());
        assert_eq!([call(&first, "read"), call(&second, "read")], [42; 2]);
    });
}

#[test]
fn a_module_larger_than_a_slab_gets_its_own() {
    let jit = Jit::builder().slab_size(64 << 10).build().unwrap();
    let ir = "@big = global [300000000 x i8] zeroinitializer
        define i64 @f() {
          %last = getelementptr i8, ptr @big, i64 299999992
          %old = atomicrmw add ptr %last, i64 5 monotonic
          ret i64 %old
        }";
    let module = jit.add_ir("big", ir).unwrap();
    assert_eq!([call(&module, "f"), call(&module, "f")], [0, 5]);
    assert!(jit.stats().reserved >= 300_000_000);
    drop(module);
    assert_eq!(jit.stats().reserved, 0);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_function_below_4_gib_is_called_through_the_got() {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_32BIT;
    // SAFETY: the page is new, and gets `mov $7, %eax; ret`.
    let low = unsafe {
        let page = libc::mmap(std::ptr::null_mut(), 4096, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        page.cast::<[u8; 6]>().write([0xb8, 7, 0, 0, 0, 0xc3]);
        libc::mprotect(page, 4096, libc::PROT_READ | libc::PROT_EXEC);
        page
    };
    let jit = Jit::new().unwrap();
    jit.define_data("low", low).unwrap();
    let ir = crate::forward("f", "low").replace("@low()  define", "@low() nonlazybind define");
    assert_eq!(call(&jit.add_ir("m", ir).unwrap(), "f"), 7);
}
