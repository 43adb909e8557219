//! What a caller must know of a module's functions, and its object does not say.

use super::cpu::Unrunnable;
use crate::ffi::context::Module;
use crate::ffi::values::{Flag, Function, Kind, Place, Type};
use crate::target::platform::{Arch, Os, Platform};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub name: Box<[u8]>,
    pub contract: Contract,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Contract {
    /// Such as `i32 (ptr, i8 signext)`.
    pub signature: Box<str>,
    /// Features that it needs and the host lacks, with commas between them.
    pub lacking: Box<str>,
}

pub(crate) fn entries(module: &Module<'_>, platform: Platform, unrunnable: &Unrunnable<'_>) -> Vec<Entry> {
    let exported = module.globals().filter(|global| !global.is_local() && !global.is_import());
    exported
        .filter_map(|global| {
            let function = global.aliasee().unwrap_or(*global).as_function();
            let ty = function.map_or(global.value_type(), |function| function.value_type());
            let lacking = function.and_then(|function| unrunnable.get(&function)).into_iter().flatten();
            (ty.kind() == Kind::LLVMFunctionTypeKind).then(|| Entry {
                name: platform.source_name_of_ir(global.name()).into(),
                contract: Contract {
                    signature: signature(ty, function, platform).into(),
                    lacking: lacking.cloned().collect::<Vec<_>>().join(",").into(),
                },
            })
        })
        .collect()
}

fn type_name(ty: Type<'_>) -> String {
    match ty.kind() {
        Kind::LLVMPointerTypeKind => "ptr".into(),
        Kind::LLVMIntegerTypeKind => format!("i{}", ty.integer_width()),
        _ => ty.print(),
    }
}

/// The type, with the attributes that change how it is called.
fn signature(ty: Type<'_>, function: Option<Function<'_>>, platform: Platform) -> String {
    const ATTRIBUTES: [&std::ffi::CStr; 9] = [
        c"signext",
        c"zeroext",
        c"byval",
        c"sret",
        c"inalloca",
        c"nest",
        c"swiftself",
        c"swifterror",
        c"swiftasync",
    ];
    let parts = ty.parts();
    let mut parameters: Vec<String> = parts[1..].iter().map(|&part| type_name(part)).collect();
    if let Some(function) = function {
        for (index, parameter) in
            (0..).zip(&mut parameters).filter(|(index, _)| function.has_attributes(Place::Parameter(*index)))
        {
            for name in ATTRIBUTES
                .into_iter()
                .filter(|name| function.has_flag(Place::Parameter(index), Flag::named(name)))
            {
                *parameter += &format!(" {}", name.to_string_lossy());
            }
        }
    }
    parameters.extend(ty.is_variadic().then(|| "...".into()));
    let convention = match (function.map_or(0, Function::calling_convention), platform.arch, platform.os) {
        (0, ..) | (79, Arch::X86_64, Os::Windows) | (78, Arch::X86_64, Os::Linux | Os::Mac) => String::new(),
        (8, ..) => "fastcc ".into(),
        (78, ..) => "x86_64_sysvcc ".into(),
        (79, ..) => "win64cc ".into(),
        (number, ..) => format!("cc{number} "),
    };
    format!("{convention}{} ({})", type_name(parts[0]), parameters.join(", "))
}

/// Whether a function with `signature` can be called with these types, named as [`crate::Abi`]
/// names them.
pub(crate) fn accepts(signature: &str, result: &str, arguments: &[&str]) -> bool {
    let bare = |ty: &'_ str| ty.trim_end_matches(" signext").trim_end_matches(" zeroext").to_owned();
    // Only an integer narrower than 32 bits is extended, and then the callee relies on how.
    let fits = |parameter: &str, argument: &str| {
        parameter == argument || parameter == bare(argument) || bare(parameter) == argument
    };
    let Some((defined_result, parameters)) =
        signature.strip_suffix(')').and_then(|rest| rest.split_once(" ("))
    else {
        return false;
    };
    let parameters: Vec<&str> = parameters.split(", ").filter(|parameter| !parameter.is_empty()).collect();
    defined_result == bare(result)
        && parameters.len() == arguments.len()
        && parameters.iter().zip(arguments).all(|(parameter, argument)| fits(parameter, argument))
}
