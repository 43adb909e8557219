//! What LLVM knows of targets, CPUs and features.

use std::collections::BTreeSet;
use std::sync::Once;

use super::bytes::{Bytes, Sink, take_message, text};
use super::llvm::target_machine::{LLVMGetHostCPUFeatures, LLVMGetHostCPUName};

unsafe extern "C" {
    safe fn orcjit_shim_initialize_targets();
    safe fn orcjit_shim_target_names(triple: Bytes<'_>, cpus: Sink<'_>, features: Sink<'_>) -> bool;
    safe fn orcjit_shim_is_cpu(triple: Bytes<'_>, cpu: Bytes<'_>) -> bool;
    safe fn orcjit_shim_enabled_features(
        triple: Bytes<'_>,
        cpu: Bytes<'_>,
        features: Bytes<'_>,
        out: Sink<'_>,
    );
    safe fn orcjit_shim_normalize_triple(triple: Bytes<'_>, out: Sink<'_>);
}

/// The CPUs and features of one architecture.
#[derive(Debug)]
pub(crate) struct Catalog {
    pub(super) triple: String,
    pub cpus: Vec<String>,
    pub features: BTreeSet<String>,
}

impl Catalog {
    /// `None` if LLVM was built without this target.
    pub fn new(triple: &str) -> Option<Self> {
        static INITIALIZE: Once = Once::new();
        INITIALIZE.call_once(|| orcjit_shim_initialize_targets());
        let (mut cpus, mut features) = (Vec::new(), BTreeSet::new());
        let built = orcjit_shim_target_names(
            Bytes::of(triple),
            Sink::each(&mut |cpu| cpus.push(text(cpu))),
            Sink::each(&mut |feature| features.extend([text(feature)])),
        );
        built.then(|| Self { triple: triple.to_owned(), cpus, features })
    }

    pub fn has_cpu(&self, cpu: &str) -> bool {
        orcjit_shim_is_cpu(Bytes::of(&self.triple), Bytes::of(cpu))
    }

    /// Every feature that `cpu` has once `features` are applied. All names must be known.
    pub fn enabled(&self, cpu: &str, features: &str) -> BTreeSet<String> {
        let mut enabled = BTreeSet::new();
        let mut insert = |feature: &[u8]| enabled.extend([text(feature)]);
        orcjit_shim_enabled_features(
            Bytes::of(&self.triple),
            Bytes::of(cpu),
            Bytes::of(features),
            Sink::each(&mut insert),
        );
        enabled
    }
}

pub(crate) fn normalize_triple(triple: &str) -> String {
    let mut normal = Vec::new();
    orcjit_shim_normalize_triple(Bytes::of(triple), Sink::append(&mut normal));
    text(&normal)
}

pub(crate) fn host_cpu_name() -> String {
    // SAFETY: LLVM returns a string for us to dispose of.
    unsafe { take_message(LLVMGetHostCPUName()) }
}

pub(crate) fn host_cpu_features() -> String {
    // SAFETY: LLVM returns a string for us to dispose of.
    unsafe { take_message(LLVMGetHostCPUFeatures()) }
}
