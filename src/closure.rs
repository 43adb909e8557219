//! Gives a closure an address that JIT'd code can call.

use crate::abi::HostClosure;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::link::{Definition, Scope};

pub(crate) fn define<Arguments, C: HostClosure<Arguments>>(
    engine: &Engine,
    name: &str,
    closure: C,
) -> Result<Definition> {
    let closure = Box::new(closure);
    let ir = trampoline(C::RESULT, C::PARAMETERS, C::entry(), &raw const *closure as usize);
    let object = engine.compiler.compile_own(&ir)?;
    let linked = engine.linker.link(name, &[(name, &object)], &mut Scope::new(engine))?;
    let symbol = linked.symbols.iter().find(|symbol| *symbol.name == *b"trampoline");
    let address = symbol.ok_or_else(|| Error::link(name, "its trampoline is missing"))?.address;
    Ok(Definition { address, _backing: Some(Box::new((linked.image, closure))) })
}

/// A function that calls `entry` with `closure` before its own arguments. It extends narrow
/// integers itself, since IR that declares it may not.
fn trampoline(result: &str, parameters: &[&str], entry: usize, closure: usize) -> String {
    let split = |ty: &'_ str| {
        ty.split_once(' ')
            .map_or((ty.to_owned(), String::new()), |(ty, extension)| (ty.into(), extension.into()))
    };
    let taken: Vec<String> =
        parameters.iter().enumerate().map(|(index, ty)| format!("{} %p{index}", split(ty).0)).collect();
    let passed: String =
        parameters.iter().enumerate().map(|(index, ty)| format!(", {ty} %p{index}")).collect();
    let (result, extension) = split(result);
    let (assign, value) = if result == "void" { ("", "") } else { ("%result =", "%result") };
    format!(
        "define {extension} {result} @trampoline({}) {{
           {assign} tail call {extension} {result} inttoptr (i64 {entry} to ptr)(ptr inttoptr (i64 {closure} to ptr){passed})
           ret {result} {value}
         }}",
        taken.join(", ")
    )
}
