//! Tests of this binary's own rules, on which the honesty of the others rests.

use crate::Test;
use crate::needs::{Need, reason_to_ignore};
use crate::support::{fails_in_child, passes_in_child};

pub const TESTS: &[Test] = &[
    test!(an_unmet_need_is_ignored_and_fails_in_ci_unless_declared),
    test!(a_library_is_found_by_name),
    test!(scenarios_run_in_children),
];

fn an_unmet_need_is_ignored_and_fails_in_ci_unless_declared() {
    let needs = [Need::Probe("present", "nothing", || true), Need::Program("orcjit-absent")];
    let ignored = Ok(Some("needs the program orcjit-absent".into()));
    assert_eq!(reason_to_ignore(&needs[..1], true, "present"), Ok(None));
    assert_eq!(reason_to_ignore(&needs, false, ""), ignored);
    assert_eq!(reason_to_ignore(&needs, true, "other,orcjit-absent"), ignored);
    for lacks in ["", "present", "orcjit"] {
        assert!(reason_to_ignore(&needs, true, lacks).unwrap_err().contains("add `orcjit-absent`"));
    }
}

fn a_library_is_found_by_name() {
    let present = match std::env::consts::OS {
        "linux" => "libm.so.6",
        "macos" => "/usr/lib/libSystem.B.dylib",
        _ => "kernel32.dll",
    };
    assert_eq!(reason_to_ignore(&[Need::Library(present)], true, ""), Ok(None));
    assert!(reason_to_ignore(&[Need::Library("orcjit-absent")], true, "").is_err());
}

fn scenarios_run_in_children() {
    passes_in_child("passing", || assert!(crate::support::is_child()));
    fails_in_child("failing", &["on purpose"], || panic!("on purpose"));
}
