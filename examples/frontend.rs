//! A compiler frontend: builds IR with inkwell, calls back into the host, and calls the result.

use std::error::Error;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use orcjit::Jit;
use orcjit::inkwell::IntPredicate;
use orcjit::inkwell::builder::BuilderError;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::module::Module;

/// `fn fibonacci(n) { if n < 2 { leaf(); n } else { fibonacci(n - 1) + fibonacci(n - 2) } }`
fn build(context: &Context) -> Result<Module<'_>, BuilderError> {
    let (module, builder, int) =
        (context.create_module("fibonacci"), context.create_builder(), context.i64_type());
    let leaf = module.add_function("leaf", context.void_type().fn_type(&[], false), None);
    let function = module.add_function("fibonacci", int.fn_type(&[int.into()], false), None);
    let [entry, small, large] =
        ["entry", "small", "large"].map(|name| context.append_basic_block(function, name));
    let n = function.get_params()[0].into_int_value();

    builder.position_at_end(entry);
    let is_small = builder.build_int_compare(IntPredicate::ULT, n, int.const_int(2, false), "is_small")?;
    builder.build_conditional_branch(is_small, small, large)?;

    builder.position_at_end(small);
    builder.build_call(leaf, &[], "")?;
    builder.build_return(Some(&n))?;

    builder.position_at_end(large);
    let earlier = |steps| {
        let argument = builder.build_int_sub(n, int.const_int(steps, false), "argument")?;
        let call = builder.build_call(function, &[argument.into()], "earlier")?;
        Ok::<_, BuilderError>(call.try_as_basic_value().unwrap_basic().into_int_value())
    };
    builder.build_return(Some(&builder.build_int_add(earlier(1)?, earlier(2)?, "sum")?))?;
    Ok(module)
}

fn main() -> Result<(), Box<dyn Error>> {
    static LEAVES: AtomicU64 = AtomicU64::new(0);

    let jit = Jit::new()?;
    jit.define_closure("leaf", || _ = LEAVES.fetch_add(1, Relaxed))?;
    // The context and its module are gone after this line; the handle owns all that it needs.
    let module = jit.add_module(&build(&Context::create())?)?;
    let fibonacci = module.function::<unsafe extern "C" fn(u64) -> u64>("fibonacci")?;

    // SAFETY: the function only computes, and calls `leaf`.
    let result = unsafe { fibonacci.call(30) };
    println!(
        "fibonacci(30) = {result}, with {} calls to the host, on {}",
        LEAVES.load(Relaxed),
        jit.target().cpu()
    );
    assert_eq!(result, 832_040);

    let mistake = module.function::<unsafe extern "C" fn(f64) -> f64>("fibonacci").unwrap_err();
    println!("A wrong signature is an error: {mistake}");
    Ok(())
}
