//! What can be told of IR without reading it.

use super::Source;
use super::sniff::is_bitcode;
use crate::ffi::reader::bitcode_has_assembly;

/// Whether the source has module assembly at its start, where LLVM writes it. With libstdc++ 13 or later,
/// all C++ that includes `<iostream>` does.
pub(crate) fn shows_assembly(source: Source<'_>) -> bool {
    match source {
        Source::Module(module) => module.has_assembly(),
        Source::Unchecked(module) => module.read(|module| module.view.has_assembly()) == Some(true),
        _ if is_bitcode(source.bytes()) => bitcode_has_assembly(source.bytes()),
        _ => {
            let lines = source.bytes().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
            let mut header = lines.take_while(|line| !matches!(line, [b'@', ..] | [b'd', b'e', ..]));
            header
                .any(|line| line.strip_prefix(b"module asm \"").is_some_and(|text| !text.starts_with(b"\"")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ffi::context::Context;
    use crate::ffi::reader::{ModuleView, read_text};

    #[test]
    fn assembly_shows_in_text_in_bitcode_and_in_a_module() {
        let context = Context::new();
        for (header, expected) in [("module asm \"nop\"", true), ("; module asm \"nop\"", false)] {
            let text = format!(
                "%t = type {{ i8 }}\n{header}\n@g = global %t zeroinitializer\ndeclare void @f() nounwind"
            );
            let module = read_text(&context, text.as_bytes(), "e").ok().unwrap().module;
            let view = ModuleView::of(&module);
            let bitcode = view.verify().unwrap().to_bitcode();
            let sources = [Source::Bytes(text.as_bytes()), Source::Bytes(&bitcode), Source::Module(view)];
            assert_eq!(sources.map(shows_assembly), [expected; 3], "{header}");
            // Bitcode that is cut short never shows more than the whole does.
            assert!(
                (0..bitcode.len()).all(|end| expected || !shows_assembly(Source::Bytes(&bitcode[..end])))
            );
        }
    }
}
