//! Tells from its bytes what an input is. A file's name plays no part.
//!
//! Each error here completes a sentence that starts with the input's name.

use std::borrow::Cow;

use super::limits;

#[derive(Debug, PartialEq)]
pub(crate) enum Content<'a> {
    /// Text in UTF-8, without a byte-order mark or CRLF line ends.
    Text(Cow<'a, [u8]>),
    /// Bitcode without Apple's wrapper.
    Bitcode(&'a [u8]),
    Object,
}

const BITCODE: &[u8] = b"BC\xc0\xde";
const WRAPPER: &[u8] = b"\xde\xc0\x17\x0b";

/// Whether the bytes start as an object file does. Every platform's format counts, so that an object for
/// another platform gets an error that says so.
pub(crate) fn is_object(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0x7f, b'E', b'L', b'F', ..]
            | [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..]
            | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..]
            // COFF starts with its machine: x86-64 or Arm64, x86 or Arm, and none in a big object.
            | [0x64, 0x86 | 0xaa, ..]
            | [0x4c | 0xc4, 0x01, ..]
            | [0, 0, 0xff, 0xff, ..]
    )
}

/// Whether the bytes start as bitcode does, with or without Apple's wrapper.
pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(BITCODE) || bytes.starts_with(WRAPPER)
}

/// Whether the bytes start as an executable or a DLL does.
pub(crate) fn is_windows_image(bytes: &[u8]) -> bool {
    bytes.starts_with(b"MZ")
}

pub(crate) fn sniff(bytes: &[u8]) -> Result<Content<'_>, String> {
    if is_object(bytes) {
        return Ok(Content::Object);
    }
    limits::INPUT.check(bytes.len() as u64).map_err(|reason| format!("is too large: {reason}"))?;
    if let Some(reason) = other_format(bytes) {
        return Err(reason.into());
    }
    let text = match bytes {
        _ if bytes.starts_with(WRAPPER) => return whole_bitcode(unwrap(bytes)),
        _ if bytes.starts_with(BITCODE) => return whole_bitcode(Some(bytes)),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)),
    };
    match text.trim_ascii_start() {
        [] => Err("is empty".into()),
        [b'B', b'C', ..] => Err("is bitcode that was truncated, or damaged by being saved as text\n\
            help: write it with the compiler's -o, not with PowerShell's `>`"
            .into()),
        // LLVM takes a NUL for a space.
        start if start.iter().take(4).any(|&byte| byte == 0) => {
            Err("is not IR: it is binary data, or UTF-16 without a byte-order mark".into())
        }
        _ => Ok(Content::Text(without_crlf(text))),
    }
}

/// Turns CRLF into LF, since a string may span lines and would otherwise gain bytes. LLVM writes a carriage
/// return in a string as `\0D`, so none that is meant is lost.
fn without_crlf(text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    let mut lines = text.split_inclusive(|&byte| byte == b'\n').peekable();
    if !lines.peek().is_some_and(|line| line.ends_with(b"\r\n")) {
        return text;
    }
    let parts = lines.flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |line| [line, b"\n"]));
    parts.flatten().copied().collect()
}

fn other_format(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [b'!', b'<', b'a' | b't', ..] => "is a static library, not IR",
        _ if is_windows_image(bytes) => "is a Windows executable or DLL, not IR",
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => {
            "is a universal binary\nhelp: take one architecture out with `lipo -thin`"
        }
        [0, b'a', b's', b'm', ..] => "is WebAssembly, not IR",
        [0x03, 0x02, 0x23, 0x07, ..] => "is SPIR-V, not IR",
        [0x1f, 0x8b, ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', b'X', ..]
        | [b'P', b'K', 3, 4, ..] => "is compressed\nhelp: unpack it first",
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "is UTF-32\nhelp: save it as UTF-8",
        _ => return None,
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>, String> {
    let (units, rest) = bytes.as_chunks();
    let text = char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<String, _>>();
    let text = text.ok().filter(|_| rest.is_empty());
    text.map(String::into_bytes).ok_or_else(|| "is UTF-16 that is truncated or damaged".into())
}

fn word(bytes: &[u8], index: usize) -> Option<usize> {
    bytes.as_chunks().0.get(index).map(|word| u32::from_le_bytes(*word) as usize)
}

/// Apple's wrapper is a magic number, a version, and the offset and size of the bitcode.
fn unwrap(wrapper: &[u8]) -> Option<&[u8]> {
    wrapper.get(word(wrapper, 2)?..)?.get(..word(wrapper, 3)?)
}

/// Checks that bitcode is not truncated, and drops any padding after it. Bitcode is a sequence of blocks,
/// each with its kind and its length in words, and the string table comes last.
fn whole_bitcode(bytes: Option<&[u8]>) -> Result<Content<'_>, String> {
    const ENTER_BLOCK: usize = 1;
    const STRING_TABLE: usize = 23;
    let truncated = || "is bitcode that is truncated or damaged".to_owned();
    let bytes = bytes.filter(|bytes| bytes.starts_with(BITCODE)).ok_or_else(truncated)?;
    let (mut next, mut has_names) = (1, false);
    while let Some(header) = word(bytes, next).filter(|header| header & 3 == ENTER_BLOCK) {
        next += 2 + word(bytes, next + 1).ok_or_else(truncated)?;
        has_names |= header >> 2 & 0xff == STRING_TABLE;
    }
    // What follows the blocks is padding.
    bytes.get(..next * 4).filter(|_| has_names).map(Content::Bitcode).ok_or_else(truncated)
}

/// Refuses bitcode from a newer LLVM, which ours may misread. `producer` is a string such as `LLVM22.1.8`.
/// Apple's and Zig's do not give LLVM's version, so their bitcode is let through.
pub(crate) fn check_producer(producer: &str, ours: u32) -> Result<(), String> {
    let major =
        producer.strip_prefix("LLVM").and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    match major {
        Some(major) if major > ours => Err(format!(
            "is bitcode from LLVM {major}, which is newer than the LLVM {ours} that orcjit was built with\n\
             help: make it with LLVM {ours} or older, or try it as text"
        )),
        _ => Ok(()),
    }
}

/// Guesses the language of text that did not parse, and returns an error for it, unless it looks like IR.
pub(crate) fn other_language(text: &[u8]) -> Option<String> {
    const IR: &[&str] = &["define ", "declare ", "target ", "source_filename", "; ModuleID"];
    const LANGUAGES: [(&str, &str, &[&str]); 4] = [
        (
            "MLIR",
            "translate it with `mlir-translate --mlir-to-llvmir`",
            &["module {", "module attributes", "func.func ", "llvm.func "],
        ),
        (
            "Rust source",
            "compile it with `rustc --emit=llvm-ir`",
            &["fn ", "pub fn ", "pub extern ", "pub unsafe ", "use ", "impl ", "#![", "#["],
        ),
        (
            "C or C++ source",
            "compile it with `clang -S -emit-llvm`",
            &[
                "#include",
                "#define",
                "#pragma",
                "#if",
                "typedef ",
                "template",
                "namespace ",
                "extern ",
                "static ",
                "struct ",
                "class ",
                "const ",
                "unsigned ",
                "void ",
                "char ",
                "int ",
                "long ",
                "float ",
                "double ",
            ],
        ),
        ("assembly", "assemble it with `clang -c`", &[".text", ".globl", ".section", ".file"]),
    ];
    let has = |starts: &[&str]| {
        let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
        lines.any(|line| starts.iter().any(|start| line.starts_with(start.as_bytes())))
    };
    if has(IR) || matches!(text.trim_ascii_start(), [b';' | b'@' | b'%' | b'!' | b'$', ..]) {
        return None;
    }
    let (language, help, _) = LANGUAGES.into_iter().find(|(.., starts)| has(starts))?;
    Some(format!("looks like {language}, not LLVM IR\nhelp: {help}"))
}
