//! The check of directives in assembly.
#![no_main]
#![allow(dead_code)]

#[path = "../../src/read"]
mod read {
    pub mod limits;
}

#[path = "../../src/prepare"]
mod prepare {
    pub mod check {
        pub type Verdict<T = ()> = Result<T, String>;

        fn require(condition: bool, reason: impl FnOnce() -> String) -> Verdict {
            if condition { Ok(()) } else { Err(reason()) }
        }

        fn text(name: &[u8]) -> std::borrow::Cow<'_, str> {
            String::from_utf8_lossy(name)
        }

        mod assembly;

        pub fn spend(text: &[u8]) -> Verdict {
            assembly::Budget::default().spend(text)
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let _ = prepare::check::spend(text);
});
