//! What a caller must know of a module's functions, and its object does not say.

use serde::{Deserialize, Serialize};

use super::adapt::result_extension;
use super::cpu::Unrunnable;
use crate::base::platform::{Arch, Os, Platform};
use crate::ffi::context::Module;
use crate::ffi::values::{AttributeIndex, AttributeKind, Function, Type, TypeKind};
use crate::sys::sync::Once;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ExportedFunction {
    pub name: Box<[u8]>,
    pub contract: Contract,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contract {
    /// The function's type and ABI attributes, such as `i32 (ptr, i8 signext)` or `i1 zeroext ()`.
    pub signature: Box<str>,
    /// The CPU features that the function needs and the host lacks, separated by commas.
    pub lacking: Box<str>,
}

impl Contract {
    /// The signature without its result's extension, which no caller has to match.
    pub fn prototype(&self) -> String {
        let (result, parameters) = self.signature.split_once(" (").unwrap_or_default();
        format!("{} ({parameters}", split_extension(result).0)
    }
}

/// Splits `i8 signext` into the type and its extension, which may be empty.
pub(crate) fn split_extension(ty: &str) -> (&str, &str) {
    ty.rsplit_once(' ').filter(|(_, last)| matches!(*last, "signext" | "zeroext")).unwrap_or((ty, ""))
}

/// The result and the parameters of a signature.
pub(super) fn parse(signature: &str) -> Option<(&str, Vec<&str>)> {
    let (result, parameters) = signature.strip_suffix(')')?.split_once(" (")?;
    Some((result, parameters.split(", ").filter(|parameter| !parameter.is_empty()).collect()))
}

pub(crate) fn entries(
    module: &Module<'_>,
    platform: Platform,
    unrunnable: &Unrunnable<'_>,
) -> Vec<ExportedFunction> {
    let exported = module.globals().filter(|global| !global.is_local() && !global.is_import());
    exported
        .filter_map(|global| {
            let function = global.aliasee().unwrap_or(*global).as_function();
            let ty = function.map_or(global.value_type(), |function| function.value_type());
            let lacking = function.and_then(|function| unrunnable.get(&function)).into_iter().flatten();
            (ty.kind() == TypeKind::Function).then(|| ExportedFunction {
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
        TypeKind::Pointer => "ptr".into(),
        TypeKind::Integer => format!("i{}", ty.integer_width()),
        _ => ty.print(),
    }
}

/// Prints a function's type, with the attributes that change how it is called.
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
    // LLVM finds a kind by comparing its name with all the others.
    static KINDS: Once<[AttributeKind; 9]> = Once::new();
    let kinds = KINDS.get_or_init(|| ATTRIBUTES.map(AttributeKind::named));
    let parts = ty.parts();
    let mut parameters: Vec<String> = parts[1..].iter().map(|&part| type_name(part)).collect();
    if let Some(function) = function {
        for (index, parameter) in (0..)
            .zip(&mut parameters)
            .filter(|(index, _)| function.has_attributes(AttributeIndex::Parameter(*index)))
        {
            let has = |kind| function.has_attribute(AttributeIndex::Parameter(index), kind);
            for (name, _) in ATTRIBUTES.into_iter().zip(kinds).filter(|&(_, &kind)| has(kind)) {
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
    let extension = function.and_then(result_extension).map_or(String::new(), |name| format!(" {name}"));
    format!("{convention}{}{extension} ({})", type_name(parts[0]), parameters.join(", "))
}

/// Whether a function with this [prototype](Contract::prototype) can be called with these types,
/// named as [`crate::Abi`] names them.
pub(crate) fn accepts(prototype: &str, result: &str, arguments: &[&str]) -> bool {
    let bare = |ty| split_extension(ty).0;
    let Some((defined_result, parameters)) = parse(prototype) else { return false };
    // Only an integer narrower than 32 bits is extended, and then the callee relies on how.
    let fits = |(&parameter, &argument)| {
        parameter == argument || parameter == bare(argument) || bare(parameter) == argument
    };
    defined_result == bare(result)
        && parameters.len() == arguments.len()
        && parameters.iter().zip(arguments).all(fits)
}

/// Whether a Rust caller with these types and the function may disagree on the upper bits of a
/// narrow integer's register. A function with no `contract` is in an object, and promises nothing.
///
/// IR's integers have no sign, so this cannot be settled when the function is compiled: the same
/// `i8` may be looked up as Rust's `i8` and as its `u8`.
pub(crate) fn needs_extending(
    platform: Platform,
    contract: Option<&Contract>,
    result: &str,
    arguments: &[&str],
) -> bool {
    let defined = contract.and_then(|contract| parse(&contract.signature));
    let is_extended_integer = |ty: &str| matches!(split_extension(ty), ("i8" | "i16", "signext" | "zeroext"));

    // Every caller reads a `bool` as a whole byte. Apple's ABIs let it read 32 bits of an integer,
    // and on any AArch64 so does IR that reaches this function as a replaceable body.
    let caller_reads_more = result == "i1 zeroext"
        || is_extended_integer(result) && (platform.os == Os::Mac || platform.arch == Arch::AArch64);
    let result_differs = defined.as_ref().is_none_or(|(defined, _)| *defined != result);

    // AAPCS64 leaves an argument's upper bits undefined, and rustc follows it. LLVM still trusts a
    // parameter's `signext` or `zeroext`.
    let rust_extends_arguments = platform.arch == Arch::X86_64 || platform.os == Os::Mac;
    let parameters = defined.as_ref().map_or(arguments, |(_, parameters)| parameters);
    let callee_reads_more = parameters.iter().any(|parameter| is_extended_integer(parameter));

    caller_reads_more && result_differs || callee_reads_more && !rust_extends_arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_extended_only_where_its_two_sides_may_disagree() {
        let triples = ["x86_64-linux", "x86_64-windows", "x86_64-macos", "aarch64-linux", "arm64-macos"];
        let (nowhere, everywhere) = ([false; 5], [true; 5]);
        let (mac_or_arm, arm_linux) = ([false, false, true, true, true], [false, false, false, true, false]);
        for (signature, result, arguments, expected) in [
            (Some("i32 signext (i8)"), "i32", &["i8 signext"][..], nowhere),
            (Some("i1 zeroext (i1 zeroext)"), "i1 zeroext", &["i1 zeroext"], nowhere),
            (Some("i16 signext ()"), "i16 signext", &[], nowhere),
            (None, "i64", &["ptr"], nowhere),
            (Some("i1 ()"), "i1 zeroext", &[], everywhere),
            (Some("i1 signext ()"), "i1 zeroext", &[], everywhere),
            (None, "i1 zeroext", &[], everywhere),
            (Some("i8 ()"), "i8 signext", &[], mac_or_arm),
            (Some("i16 signext ()"), "i16 zeroext", &[], mac_or_arm),
            (None, "i8 zeroext", &[], mac_or_arm),
            (Some("void (i8 signext)"), "void", &["i8 signext"], arm_linux),
            (None, "void", &["i16 zeroext"], arm_linux),
        ] {
            let contract = signature.map(|text| Contract { signature: text.into(), lacking: "".into() });
            let needs = triples.map(|triple| {
                needs_extending(Platform::of_triple(triple).unwrap(), contract.as_ref(), result, arguments)
            });
            assert_eq!(needs, expected, "{signature:?} as {result}");
        }
    }
}
