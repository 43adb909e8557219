//! A list of features means the same once it has been written out again.
#![no_main]

#[path = "../../src/target/features.rs"]
mod features;

libfuzzer_sys::fuzz_target!(|list: &str| {
    let switches = features::parse(list);
    assert_eq!(features::parse(&features::join(&switches)), switches);
});
