//! What can be learnt of a host function from its pointer.
//!
//! No trait can take every pointer type with lifetimes in it apart, so the parameters are read from the
//! type's name. Whatever is not recognised there is left unchecked.

use std::any::type_name;

use super::abi::{HostFunction, signature};

pub(super) fn address(function: impl HostFunction) -> usize {
    usize::from_str_radix(format!("{function:p}").trim_start_matches("0x"), 16).unwrap_or(0)
}

/// The signature of `F`, if it is known. Fails, with the reason, if `F` is not a C function's pointer.
pub(super) fn describe<F: HostFunction>() -> Result<Option<String>, String> {
    let name = type_name::<F>();
    let is_c = |before: &str| !before.contains(['&', '(']) && before.contains("extern \"C");
    match name.split_once("fn(") {
        Some((before, after)) if is_c(before) => Ok(parse(after)),
        Some((before, _)) if !before.contains('&') => {
            Err(format!("`{name}` does not use C's calling convention: declare it `extern \"C\"`"))
        }
        _ => Err(format!("`{name}` is not a function pointer: use `Jit::define_data` for data")),
    }
}

/// Takes what follows `fn(`.
fn parse(text: &str) -> Option<String> {
    let (mut parameters, mut depth, mut start) = (Vec::new(), 0u32, 0);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b',' | b')' if depth == 0 => {
                parameters.extend(Some(text[start..at].trim()).filter(|ty| !ty.is_empty()).map(lower));
                start = at + 1;
                if byte == b')' {
                    let result = text[start..].strip_prefix(" -> ").map_or(Some("void"), lower)?;
                    return Some(signature(result, &parameters.into_iter().collect::<Option<Vec<_>>>()?));
                }
            }
            b'(' | b'<' | b'[' => depth += 1,
            b'>' if text[..at].ends_with('-') => {}
            b')' | b'>' | b']' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

/// A pointer to a slice counts as one `ptr`, which only lets a call with too few arguments through.
fn lower(ty: &str) -> Option<&'static str> {
    Some(match ty {
        "f32" => "float",
        "f64" => "double",
        "bool" => "i1",
        "i8" | "u8" => "i8",
        "i16" | "u16" => "i16",
        "i32" | "u32" => "i32",
        "i64" | "u64" | "isize" | "usize" => "i64",
        "..." => "...",
        _ if ty.starts_with(['&', '*']) => "ptr",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Scope<'a>(#[expect(dead_code, reason = "only the type is used")] &'a u8);

    #[test]
    fn signatures_are_read_through_lifetimes_and_nested_types() {
        let known = |signature: &str| Ok(Some(signature.to_owned()));
        assert_eq!(describe::<extern "C" fn()>(), known("void ()"));
        assert_eq!(
            describe::<unsafe extern "C-unwind" fn(&mut Scope<'_>, f32) -> f64>(),
            known("double (ptr, float)")
        );
        assert_eq!(
            describe::<extern "C" fn(*const (u8, fn(u8, u8) -> u8), &[u8; 2]) -> bool>(),
            known("i1 (ptr, ptr)")
        );
        assert_eq!(describe::<unsafe extern "C" fn(*const u8, ...) -> i32>(), known("i32 (ptr, ...)"));
        assert_eq!(describe::<extern "C" fn(Scope<'_>)>(), Ok(None));
        assert_eq!(describe::<extern "C" fn() -> !>(), Ok(None));
        assert!(describe::<fn(extern "C" fn())>().unwrap_err().contains("calling convention"));
        assert!(describe::<&extern "C" fn()>().unwrap_err().contains("define_data"));
        assert!(describe::<&u8>().unwrap_err().contains("define_data"));
    }
}
