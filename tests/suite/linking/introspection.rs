//! JIT'd code finds its own symbols through the loader's functions, and its stack maps through their label.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use orcjit::{Input, Jit, JitModule};

use super::strategies::{each_strategy, each_strategy_after};
use crate::{call, constant, start};

/// `find` looks a name up in the program, by its handle.
const FIND: &str = if cfg!(windows) {
    "declare ptr @GetModuleHandleA(ptr)  declare ptr @GetProcAddress(ptr, ptr)
     define hidden ptr @find(ptr %name) {
       %program = call ptr @GetModuleHandleA(ptr null)  %r = call ptr @GetProcAddress(ptr %program, ptr %name)  ret ptr %r }\n"
} else {
    "declare ptr @dlopen(ptr, i32)  declare ptr @dlsym(ptr, ptr)
     define hidden ptr @find(ptr %name) {
       %program = call ptr @dlopen(ptr null, i32 1)  %r = call ptr @dlsym(ptr %program, ptr %name)  ret ptr %r }\n"
};

const SYMBOLS: &str = "
    @variable = global [4 x i64] [i64 1, i64 2, i64 3, i64 4]
    @local = thread_local global i64 5
    define i64 @visible() { ret i64 1 }
    define hidden i64 @concealed() { ret i64 2 }
    define internal i64 @inner() noinline { ret i64 3 }
    define i64 @address_of_inner() { ret i64 ptrtoint (ptr @inner to i64) }
    define i64 @address_of_variable() { ret i64 ptrtoint (ptr @variable to i64) }
    define i64 @address_of_local() { %r = ptrtoint ptr @local to i64  ret i64 %r }\n";

fn find(module: &JitModule, name: &CStr) -> usize {
    let find = module.function::<unsafe extern "C" fn(*const c_char) -> *const u8>("find").unwrap();
    // SAFETY: the name is a C string.
    unsafe { find.call(name.as_ptr()) }.addr()
}

#[test]
fn a_module_finds_its_visible_exports() {
    each_strategy([FIND, SYMBOLS].concat(), |jit, module| {
        let _newer = jit.add_ir("newer", constant("visible", 9)).unwrap();
        assert_eq!(find(module, c"visible"), module.address("visible").unwrap());
        assert_eq!(find(module, c"variable"), module.address("variable").unwrap());
        for name in [
            c"concealed",
            c"inner",
            c"absent",
            c"",
            c"__orcjit_owner",
            c"__emutls_v.local",
            c"__orcjit_at_exit",
        ] {
            assert_eq!(find(module, name), 0, "{name:?}");
        }
        let this_threads = || {
            let found = find(module, c"local");
            assert_eq!(found, call(module, "address_of_local") as usize);
            found
        };
        assert_ne!(this_threads(), thread::scope(|scope| scope.spawn(this_threads).join().unwrap()));
    });
}

#[test]
fn other_names_are_found_as_by_the_jit() {
    static DATA: u8 = 0;
    let prepare = |jit: &Jit| {
        jit.define_data("hosts", &raw const DATA).unwrap();
        jit.add_inlinable(Input::ir("runtime", &constant("runtimes", 1))).unwrap();
    };
    each_strategy_after(prepare, FIND, |jit, module| {
        let newer = jit.add_ir("newer", SYMBOLS).unwrap();
        for name in [c"hosts", c"runtimes", c"visible", c"strlen"] {
            assert_eq!(find(module, name), jit.address(name.to_str().unwrap()).unwrap(), "{name:?}");
        }
        assert_eq!(find(module, c"local"), call(&newer, "address_of_local") as usize);
        drop(newer);
        assert_eq!(find(module, c"visible"), 0);
    });
}

#[test]
fn an_isolated_module_finds_only_its_own() {
    let jit = Jit::builder().isolate_modules(true).build().unwrap();
    let _other = jit.add_ir("other", constant("others", 1)).unwrap();
    let module = jit.add_ir("m", [FIND, SYMBOLS].concat()).unwrap();
    assert_eq!(
        [find(&module, c"others"), find(&module, c"visible")],
        [0, module.address("visible").unwrap()]
    );
}

#[test]
fn constructors_and_destructors_can_look_up_too() {
    let list =
        "appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @look, ptr null }]";
    let ir = format!(
        "{FIND}{SYMBOLS}@found = external global ptr  @name = private constant [8 x i8] c\"visible\\00\"
         @llvm.global_ctors = {list}  @llvm.global_dtors = {list}
         define internal void @look() {{ %r = call ptr @find(ptr @name)  store ptr %r, ptr @found  ret void }}"
    );
    for lazy in [false, true] {
        let (jit, found) = (Jit::builder().lazy(lazy).build().unwrap(), AtomicUsize::new(0));
        jit.define_data("found", found.as_ptr()).unwrap();
        let module = jit.add_ir("m", &ir).unwrap();
        start(&module);
        let address = module.address("visible").unwrap();
        assert_eq!(found.swap(0, Relaxed), address);
        drop(module);
        assert_eq!(found.into_inner(), address);
    }
}

#[test]
fn the_label_of_the_stack_maps_covers_the_whole_module() {
    let with = |record: &str| {
        format!(
            "@\"\\01__LLVM_StackMaps\" = external global i8
             declare void @llvm.experimental.stackmap(i64, i32, ...)
             define void @callee() noinline optnone {{ ret void }}
             define void @a(i64 %x) {{ {record}  ret void }}
             define void @b(i64 %x) {{ {record}  ret void }}
             define i64 @maps() {{ ret i64 ptrtoint (ptr @\"\\01__LLVM_StackMaps\" to i64) }}"
        )
    };
    let explicit = with("call void (i64, i32, ...) @llvm.experimental.stackmap(i64 7, i32 0, i64 %x)");
    let implied = with("call void @callee() [ \"deopt\"(i64 %x) ]").replace("declare void @llvm", "; ");
    for ir in [explicit, implied] {
        each_strategy(ir, |_, module| {
            let maps = module.section(".llvm_stackmaps").unwrap();
            assert_eq!(call(module, "maps") as usize, maps.as_ptr().addr());
            assert_eq!((maps[0], maps[4]), (3, 2), "the version, and the number of functions");
        });
    }
}

#[cfg(unix)]
mod unix {
    use std::ffi::c_void;

    use super::*;

    const LOADER: &str = "declare ptr @dlsym(ptr, ptr)  declare i32 @dladdr(ptr, ptr)
        define hidden ptr @find_in(ptr %handle, ptr %name) { %r = call ptr @dlsym(ptr %handle, ptr %name)  ret ptr %r }
        define hidden i32 @describe(ptr %address, ptr %info) { %r = call i32 @dladdr(ptr %address, ptr %info)  ret i32 %r }\n";

    /// # Safety
    /// `text` is null or a C string.
    unsafe fn copied(text: *const c_char) -> Option<String> {
        // SAFETY: the caller's promise.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
    }

    /// The address, or else what `dlerror` says. Exactly one of the two must be there.
    fn find_in(module: &JitModule, handle: *mut c_void, name: &CStr) -> Result<usize, String> {
        type Find = unsafe extern "C" fn(*mut c_void, *const c_char) -> *const u8;
        let find = module.function::<Find>("find_in").unwrap();
        // SAFETY: the handle is valid, the name is a C string, and `dlerror` gives one or null.
        let (address, error) = unsafe { (find.call(handle, name.as_ptr()).addr(), copied(libc::dlerror())) };
        assert_eq!(address == 0, error.is_some(), "{name:?}: {error:?}");
        error.map_or(Ok(address), Err)
    }

    fn info(module: &JitModule, address: usize) -> Option<libc::Dl_info> {
        type Describe = unsafe extern "C" fn(*const u8, *mut libc::Dl_info) -> i32;
        let mut info = std::mem::MaybeUninit::uninit();
        // SAFETY: `dladdr` fills the structure if it succeeds.
        unsafe {
            let found =
                module.function::<Describe>("describe").unwrap().call(address as _, info.as_mut_ptr());
            (found != 0).then(|| info.assume_init())
        }
    }

    /// `file:symbol+offset`.
    fn place(info: libc::Dl_info, address: usize) -> String {
        // SAFETY: the tests keep the module that the names are of.
        let [file, name] = [info.dli_fname, info.dli_sname].map(|text| unsafe { copied(text) }.unwrap());
        format!("{file}:{name}+{}", address - info.dli_saddr.addr())
    }

    #[test]
    fn dlerror_is_set_by_a_failure_and_only_by_that() {
        each_strategy([LOADER, SYMBOLS].concat(), |jit, module| {
            let _other = jit.add_ir("other", "@others = thread_local global i8 0").unwrap();
            for name in [c"visible", c"local", c"others", c"strlen"] {
                assert!(find_in(module, libc::RTLD_DEFAULT, name).is_ok());
            }
            assert!(find_in(module, libc::RTLD_DEFAULT, c"absent").unwrap_err().contains("absent"));
        });
    }

    #[test]
    fn dlerror_says_why_a_lazy_function_cannot_be_compiled() {
        let ir = format!(
            "{LOADER}define i32 @abs(i32 %x) {{ call void asm \"no_such_mnemonic\", \"\"()  ret i32 0 }}"
        );
        let module = Jit::builder().lazy(true).build().unwrap().add_ir("m", ir).unwrap();
        let error = find_in(&module, libc::RTLD_DEFAULT, c"abs").unwrap_err();
        assert!(error.contains("abs") && error.contains("mnemonic"), "{error}");
    }

    #[test]
    fn the_next_definition_is_an_older_modules_and_then_the_processs() {
        let jit = Jit::new().unwrap();
        let real = jit.address("getpid").unwrap();
        let [older, newer] =
            [1, 2].map(|n| jit.add_ir("m", LOADER.to_owned() + &constant("getpid", n)).unwrap());
        assert_eq!(find_in(&newer, libc::RTLD_NEXT, c"getpid"), Ok(older.address("getpid").unwrap()));
        assert_eq!(find_in(&older, libc::RTLD_NEXT, c"getpid"), Ok(real));
        assert!(find_in(&older, libc::RTLD_NEXT, c"absent").is_err());

        let file = if cfg!(target_os = "linux") { c"libc.so.6" } else { c"/usr/lib/libSystem.B.dylib" };
        // SAFETY: the C library is loaded already.
        let library = unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_LAZY) };
        assert_eq!(find_in(&newer, library, c"getpid"), Ok(real));
    }

    #[test]
    fn dladdr_names_functions_and_variables() {
        each_strategy([LOADER, SYMBOLS].concat(), |jit, module| {
            let other = jit.add_ir("other.ll", constant("others", 1)).unwrap();
            let expected = [
                (module.address("visible").unwrap() + 1, "m.ll:visible+1"),
                (call(module, "address_of_inner") as usize, "m.ll:inner+0"),
                (call(module, "address_of_variable") as usize + 31, "m.ll:variable+31"),
                (other.address("others").unwrap(), "other.ll:others+0"),
            ];
            // The names are read after all calls, since each must outlast the next.
            let infos = expected.map(|(address, _)| info(module, address).unwrap());
            for (info, (address, expected)) in infos.into_iter().zip(expected) {
                assert_eq!(place(info, address), expected);
                assert!((1..=address).contains(&info.dli_fbase.addr()));
            }
            let native = jit.address("getpid").unwrap();
            assert!(place(info(module, native).unwrap(), native).ends_with("getpid+0"));
            assert!(info(module, 16).is_none());
        });
    }
}
