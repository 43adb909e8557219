//! Integers narrower than a register, and `bool`, arrive whole whatever the IR says of their upper bits.

use std::mem::transmute;

use orcjit::{Abi, Error, Function, Input, Jit, JitModule};

type Narrowing<R> = unsafe extern "C" fn(u32) -> R;

/// Where a caller may read 32 bits of a narrow integer result.
const READS_32_BITS: bool = cfg!(any(target_arch = "aarch64", target_os = "macos"));
const EXTENSIONS: [&str; 3] = ["", "signext", "zeroext"];
const FORMS: [&str; 5] = ["plain", "tail", "alias", "alias_of_alias", "chosen"];
const SAMPLES: [u32; 5] = [0, 200, 0x1234_567e, 0xdead_beef, u32::MAX];

/// Each of `FORMS` gives the low bits of its argument, and leaves the others in the register if it may.
fn narrowing(ty: &str, extension: &str) -> String {
    let body = format!("(i32 %x) noinline {{ %r = trunc i32 %x to {ty}  ret {ty} %r }}");
    // COFF has no ifuncs.
    let chosen = if cfg!(windows) {
        format!("alias {ty} (i32), ptr @inner")
    } else {
        format!("ifunc {ty} (i32), ptr @choose")
    };
    format!(
        "define {extension} {ty} @plain{body}
         define internal {extension} {ty} @inner{body}
         define {extension} {ty} @tail(i32 %x) {{ %r = musttail call {extension} {ty} @inner(i32 %x)  ret {ty} %r }}
         @alias = alias {ty} (i32), ptr @inner
         @alias_of_alias = alias {ty} (i32), ptr @alias
         @choice = global ptr @inner
         define internal ptr @choose() {{ %f = load volatile ptr, ptr @choice  ret ptr %f }}
         @chosen = {chosen}"
    )
}

/// The whole result register of a call.
fn register(address: usize, argument: u32) -> u32 {
    // SAFETY: the callers pass a loaded function that takes an `i32` and gives an integer.
    unsafe { transmute::<usize, Narrowing<u32>>(address)(argument) }
}

fn check_function<R: Abi + Into<i32>>(function: &Function<Narrowing<R>>, narrow: fn(u32) -> R, case: &str) {
    let defined = if READS_32_BITS { u32::MAX } else { (1 << (8 * size_of::<R>())) - 1 };
    for sample in SAMPLES {
        let expected: i32 = narrow(sample).into();
        let raw = register(function.as_raw() as usize, sample);
        assert_eq!(raw & defined, expected as u32 & defined, "{case}: the register, for {sample:#x}");
        // SAFETY: the function only truncates.
        assert_eq!(unsafe { function.call(sample) }.into(), expected, "{case}: for {sample:#x}");
    }
}

fn check_type<R: Abi + Into<i32>>(ty: &str, narrow: fn(u32) -> R) {
    let (eager, lazy) = (Jit::new().unwrap(), Jit::builder().lazy(true).build().unwrap());
    let compiler = Jit::builder().build_compiler().unwrap();
    for extension in EXTENSIONS {
        let ir = narrowing(ty, extension);
        let object = compiler.object(Input::ir("narrow", &ir)).unwrap();
        let modules = [
            ("eager", eager.add_ir("narrow", &ir)),
            ("lazy", lazy.add_ir("narrow", &ir)),
            ("object", eager.add_object("narrow", object)),
        ];
        for (kind, module) in modules {
            let module = module.unwrap();
            // SAFETY: the resolver only loads a pointer.
            unsafe { module.run_constructors() }.unwrap();
            for form in FORMS {
                let case = format!("{kind} {form} `{extension} {ty}` as {}", R::IR);
                let function = module.function(form).unwrap();
                check_function(&function, narrow, &case);
                if kind == "eager" && form == "tail" {
                    let replaceable = eager.define_replaceable("replaceable", function).unwrap();
                    check_function(&replaceable.function(), narrow, &format!("replaceable {case}"));
                }
            }
        }
    }
}

#[test]
fn a_bool_result_is_0_or_1() {
    check_type("i1", |x| x & 1 == 1);
}

#[test]
fn an_i8_result_has_the_sign_of_the_rust_type() {
    check_type("i8", |x| x as i8);
    check_type("i8", |x| x as u8);
}

#[test]
fn an_i16_result_has_the_sign_of_the_rust_type() {
    check_type("i16", |x| x as i16);
    check_type("i16", |x| x as u16);
}

fn add(ty: &str, extension: &str) -> JitModule {
    let module = Jit::new().unwrap().add_ir("narrow", narrowing(ty, extension)).unwrap();
    // SAFETY: the resolver only loads a pointer.
    unsafe { module.run_constructors() }.unwrap();
    module
}

/// The control for the tests above.
#[test]
fn the_functions_themselves_leave_other_bits_in_the_register() {
    let signed = add("i1", "signext");
    assert_eq!(register(signed.address("plain").unwrap(), 1) as u8, 0xff);
    let plain = add("i8", "");
    assert_eq!(register(plain.address("plain").unwrap(), 200), 200);
    // SAFETY: the function only truncates.
    let unchecked = unsafe { plain.function_unchecked::<Narrowing<i8>>("plain").unwrap().call(200) };
    assert_eq!(i32::from(unchecked), -56);
}

#[test]
fn a_thunk_is_made_only_when_needed_and_lasts_as_long_as_its_module() {
    let raw = |module: &JitModule| module.function::<Narrowing<bool>>("plain").unwrap().as_raw() as usize;
    let lazy = Jit::builder().lazy(true).build().unwrap();
    let lazy =
        lazy.add_ir("lazy", "define i1 @plain(i32 %x) { %r = trunc i32 %x to i1  ret i1 %r }").unwrap();
    for module in [add("i1", ""), add("i1", "zeroext"), lazy] {
        assert_eq!(raw(&module), module.address("plain").unwrap());
    }
    let signed = add("i1", "signext");
    let thunk = raw(&signed);
    assert_eq!(register(thunk, 3) as u8, 1);
    assert_eq!(raw(&signed), thunk);
}

#[test]
fn a_mismatch_names_the_type_without_its_extension() {
    let error = add("i8", "signext").function::<Narrowing<bool>>("plain").unwrap_err();
    assert!(matches!(&error, Error::Signature { defined, .. } if defined == "i8 (i32)"), "{error}");
}

#[test]
fn a_narrow_argument_is_extended_for_a_function_that_relies_on_it() {
    let ir = "define i32 @widen(i32 %unused, i8 signext %x) { %r = sext i8 %x to i32  ret i32 %r }";
    let module = Jit::new().unwrap().add_ir("widen", ir).unwrap();
    let widen = module.function::<unsafe extern "C" fn(u32, i8) -> i32>("widen").unwrap();
    // SAFETY: the function only extends.
    assert_eq!(unsafe { widen.call(0, std::hint::black_box(200_u8) as i8) }, -56);
    if cfg!(all(target_arch = "aarch64", target_os = "linux")) {
        // SAFETY: AAPCS64 passes an `i8` in the low bits of a register, and ignores the others.
        let call = |address| unsafe { transmute::<usize, extern "C" fn(u32, u32) -> i32>(address)(0, 200) };
        assert_eq!((call(widen.as_raw() as usize), call(module.address("widen").unwrap())), (-56, 200));
    }
}

#[test]
fn a_closures_result_is_extended_for_ir_that_relies_on_it() {
    let jit = Jit::new().unwrap();
    jit.define_closure("signed", |x: u32| x as i8).unwrap();
    jit.define_closure("unsigned", |x: u32| x as u16).unwrap();
    jit.define_closure("odd", |x: u32| x & 1 == 1).unwrap();
    let ir = "declare signext i8 @signed(i32)  declare zeroext i16 @unsigned(i32)  declare zeroext i1 @odd(i32)
        define i32 @sum(i32 %x) {
          %a = call signext i8 @signed(i32 %x)  %b = call zeroext i16 @unsigned(i32 %x)  %c = call zeroext i1 @odd(i32 %x)
          %wa = sext i8 %a to i32  %wb = zext i16 %b to i32  %wc = zext i1 %c to i32
          %ab = add i32 %wa, %wb  %abc = add i32 %ab, %wc  ret i32 %abc
        }";
    let sum = jit.add_ir("sum", ir).unwrap().function::<Narrowing<i32>>("sum").unwrap();
    for x in SAMPLES {
        // SAFETY: the function only calls the closures.
        assert_eq!(unsafe { sum.call(x) }, i32::from(x as i8) + i32::from(x as u16) + (x & 1) as i32);
    }
}

/// AArch64's FastISel gets both of these wrong by itself.
#[test]
fn unoptimised_code_extends_the_sign_of_a_loaded_bit_and_of_a_parameter() {
    let ir = "@bit = global i1 true
        define i64 @loaded() noinline optnone { %b = load i1, ptr @bit  %r = sext i1 %b to i64  ret i64 %r }
        define i64 @widen(i8 signext %x) noinline optnone { %r = sext i8 %x to i64  ret i64 %r }
        define i64 @passed() noinline optnone { %r = call i64 @widen(i8 signext -2)  ret i64 %r }";
    for level in [0, 2] {
        let module = orcjit::Jit::builder().opt_level(level).build().unwrap().add_ir("m", ir).unwrap();
        assert_eq!(["loaded", "passed"].map(|name| crate::call(&module, name)), [-1, -2], "level {level}");
    }
}
