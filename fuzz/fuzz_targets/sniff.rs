//! Fuzzes all the code that reads an input before LLVM does.
#![no_main]
#![allow(dead_code)]

#[path = "../../src/read/limits.rs"]
mod limits;
#[path = "../../src/read/sniff.rs"]
mod sniff;
#[path = "../../src/read/text.rs"]
mod text;
#[path = "../../src/read/upgrade.rs"]
mod upgrade;

use sniff::Content;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match sniff::sniff(bytes) {
        Ok(Content::Text(source)) => {
            let _ = (text::check(&source), text::is_cut_short(&source), sniff::other_language(&source));
            let lines = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count();
            if let Some(upgraded) = upgrade::upgrade(&source) {
                assert_eq!(lines(&upgraded), lines(&source));
            }
        }
        Ok(Content::Bitcode(bitcode)) => {
            assert_eq!(sniff::sniff(bitcode), Ok(Content::Bitcode(bitcode)));
            assert_eq!(bitcode.len() % 4, 0);
        }
        Ok(Content::Object) => assert!(sniff::is_object(bytes)),
        Err(reason) => assert!(reason.starts_with("is ")),
    }
});
