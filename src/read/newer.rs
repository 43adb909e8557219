//! Tells whether a syntax error comes from text that a newer LLVM wrote.
//!
//! Text has no version number, so the evidence is the token at which the parser stopped. Only an exact
//! match counts: a typo must not send its author in search of another LLVM.

use super::text::tokens;
use crate::ffi::reader::SyntaxError;

/// The keywords that each release added, apart from those of targets that we do not compile for.
const KEYWORDS: [(u32, &str); 4] = [
    (
        20,
        "captures coro_elide_safe nodivergencesource noext samesign sanitize_realtime \
         sanitize_realtime_blocking sanitize_type usub_cond usub_sat",
    ),
    (21, "!DIFixedPointType !DISubrangeType dead_on_return errnomem fmaximum fminimum"),
    (22, "nocreateundeforpoison ptrtoaddr sanitize_alloc_token target_mem0 target_mem1"),
    (23, "denormal_fpenv elementwise flatten fmaximumnum fminimumnum noipa nooutline prefalign target_mem"),
];

/// The fields that each release added to debug info.
const FIELDS: [(u32, &str); 3] = [
    (20, "num_extra_inhabitants specification"),
    (21, "atomGroup atomRank bitStride coroSuspendIdx enumKind isArtificial keyInstructions"),
    (22, "dataSize sourceLanguageName sourceLanguageVersion"),
];

const FAST_MATH_FLAGS: &str = "afn arcp contract fast ninf nnan nsz reassoc";
const FLOAT_TYPES: &str = "bfloat float fp128 half ppc_fp128 x86_fp80";

/// The release that `text` needs or was written by, if that is newer than `ours`.
pub(super) fn release(text: &[u8], error: &SyntaxError, ours: u32) -> Option<u32> {
    let (before, rest) = error.source_line.split_at_checked(error.column as usize)?;
    let needed = release_of_syntax(before, &String::from_utf8_lossy(rest));
    let is_newer = |release: &u32| *release > ours;
    needed.filter(is_newer).or_else(|| release_of_clang(text).filter(is_newer))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The release that added the syntax which `rest` starts with. `before` is the line up to there.
fn release_of_syntax(before: &[u8], rest: &str) -> Option<u32> {
    let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_.+-!".contains(c));
    let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
    let earlier: Vec<&str> = tokens(before).filter_map(|token| str::from_utf8(&before[token]).ok()).collect();
    let listed = |table: &[(u32, &str)]| table.iter().find(|(_, list)| is_among(list, word)).map(|row| row.0);
    let last_type = earlier.iter().rfind(|token| is_among(FLOAT_TYPES, token) || is_sized(token, 'i'));
    match earlier[..] {
        [.., "fptrunc" | "fpext"] if is_among(FAST_MATH_FLAGS, word) => Some(20),
        [.., "sitofp" | "uitofp"] if is_among(FAST_MATH_FLAGS, word) => Some(23),
        [.., "dead_on_return"] | [.., "module", "asm"] if rest.starts_with('(') => Some(23),
        // The byte types, such as `b8`. Where an instruction should start, this is rather a mistyped label.
        [_, ..] if is_sized(word, 'b') && !after.starts_with(':') && earlier.last() != Some(&"label") => {
            word[1..].parse().is_ok_and(|bits: u32| bits.is_multiple_of(8)).then_some(23)
        }
        _ if is_new_float_literal(word, after) => Some(23),
        // Before LLVM 23, a decimal had to be a double that the type holds exactly.
        _ if is_printed_decimal(word) => last_type.filter(|ty| is_among(FLOAT_TYPES, ty)).map(|_| 23),
        _ => listed(&KEYWORDS).or_else(|| listed(&FIELDS).filter(|_| after.starts_with(':'))),
    }
}

/// Whether `word` is a letter and a width, as `i32` is.
fn is_sized(word: &str, letter: char) -> bool {
    word.strip_prefix(letter).is_some_and(|width| width.parse::<u32>().is_ok())
}

/// `f0x3F800000`, `+inf`, `-qnan` or `+nan(0x1)`.
fn is_new_float_literal(word: &str, after: &str) -> bool {
    let is_hex = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    let unsigned = word.strip_prefix(['+', '-']);
    word.strip_prefix("f0x").is_some_and(is_hex)
        || matches!(unsigned, Some("inf" | "qnan"))
        || matches!(unsigned, Some("nan" | "snan")) && after.starts_with('(')
}

/// Whether `word` has the form in which LLVM prints a decimal, `1.000000e-01`. A person writes `0.1`.
fn is_printed_decimal(word: &str) -> bool {
    let digits = word.trim_start_matches('-').as_bytes();
    matches!(digits, [_, b'.', _, _, _, _, _, _, b'e', b'+' | b'-', _, _, ..]) && word.parse::<f64>().is_ok()
}

/// The release that `!llvm.ident` names. Apple's clang has version numbers of its own.
fn release_of_clang(text: &[u8]) -> Option<u32> {
    let strings =
        tokens(text).filter(|token| text[..token.start].ends_with(b"!{!") && text[token.start] == b'"');
    strings.filter_map(|token| str::from_utf8(&text[token]).ok()).find_map(|ident| {
        let (vendor, version) = ident.split_once("clang version ")?;
        version.split('.').next()?.parse().ok().filter(|_| !vendor.contains("Apple"))
    })
}
