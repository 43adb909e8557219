//! Tells from its first bytes what an input is. A file's name plays no part.

use std::borrow::Cow;

#[derive(Debug, PartialEq)]
pub(crate) enum Content<'a> {
    Text(Cow<'a, [u8]>),
    Bitcode(&'a [u8]),
    Object,
}

/// The error completes a sentence that starts with the input's name.
pub(crate) fn sniff(bytes: &[u8]) -> Result<Content<'_>, String> {
    match bytes {
        [] => Err("is empty".into()),
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Ok(Content::Bitcode(bytes)),
        [0x7f, b'E', b'L', b'F', ..] | [0xcf, 0xfa, 0xed, 0xfe, ..] | [0x64, 0x86 | 0xaa, ..] => {
            Ok(Content::Object)
        }
        _ => Ok(Content::Text(Cow::Borrowed(bytes))),
    }
}
