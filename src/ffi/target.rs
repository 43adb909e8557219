//! What LLVM knows of targets, CPUs and features.

use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::Once;

use inkwell::targets::{InitializationConfig, Target, TargetTriple};

use super::bytes::{Bytes, Sink, take_message, text};
use super::llvm::target_machine::{LLVMGetHostCPUFeatures, LLVMGetHostCPUName, LLVMTarget};

unsafe extern "C" {
    #[cfg(all(windows, not(llvm_lacks_aarch64)))]
    fn orcjit_shim_register_aarch64();
    safe fn orcjit_shim_target_names(
        target: RegisteredTarget,
        triple: Bytes<'_>,
        cpus: Sink<'_>,
        features: Sink<'_>,
    ) -> bool;
    safe fn orcjit_shim_is_cpu(target: RegisteredTarget, triple: Bytes<'_>, cpu: Bytes<'_>) -> bool;
    safe fn orcjit_shim_enabled_features(
        target: RegisteredTarget,
        triple: Bytes<'_>,
        cpu: Bytes<'_>,
        features: Bytes<'_>,
        out: Sink<'_>,
    );
    safe fn orcjit_shim_normalize_triple(triple: Bytes<'_>, out: Sink<'_>);
}

/// An entry of LLVM's `TargetRegistry`.
///
/// The registry is a linked list with no lock, and an entry is linked in before it is filled. inkwell
/// guards it with a lock of its own, and the host may register targets through inkwell on any thread. So
/// we too register and look up through inkwell, and the shim never searches the registry.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub(super) struct RegisteredTarget(NonNull<LLVMTarget>);

// SAFETY: the entry is a static of LLVM's, and was filled before the lookup released inkwell's lock. We only
// read it. If the host registers the same target again, LLVM stores the values that are there already.
unsafe impl Send for RegisteredTarget {}
// SAFETY: as for `Send`.
unsafe impl Sync for RegisteredTarget {}

impl RegisteredTarget {
    /// Returns `None` if LLVM was built without the target.
    pub fn of(triple: &str) -> Option<Self> {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(register_targets);
        let target = Target::from_triple(&TargetTriple::create(triple)).ok()?;
        NonNull::new(target.as_mut_ptr()).map(Self)
    }
}

fn register_targets() {
    let every_part = InitializationConfig::default();
    #[cfg(not(llvm_lacks_x86))]
    Target::initialize_x86(&every_part);
    #[cfg(all(not(windows), not(llvm_lacks_aarch64)))]
    Target::initialize_aarch64(&every_part);
    // On Windows, inkwell is built without AArch64, since that would not link to an LLVM that lacks it.
    // SAFETY: this runs once. It is not under inkwell's lock, so it relies on the host not using the
    // registry on another thread while the first JIT or compiler is built.
    #[cfg(all(windows, not(llvm_lacks_aarch64)))]
    unsafe {
        orcjit_shim_register_aarch64()
    };
}

/// The CPUs and features of one architecture.
#[derive(Debug)]
pub(crate) struct Catalog {
    pub(super) target: RegisteredTarget,
    pub(super) triple: String,
    pub cpus: Vec<String>,
    pub features: BTreeSet<String>,
}

impl Catalog {
    /// Returns `None` if LLVM was built without this target.
    pub fn new(triple: &str) -> Option<Self> {
        let target = RegisteredTarget::of(triple)?;
        let (mut cpus, mut features) = (Vec::new(), BTreeSet::new());
        let built = orcjit_shim_target_names(
            target,
            Bytes::of(triple),
            Sink::each(&mut |cpu| cpus.push(text(cpu))),
            Sink::each(&mut |feature| features.extend([text(feature)])),
        );
        built.then(|| Self { target, triple: triple.to_owned(), cpus, features })
    }

    pub fn has_cpu(&self, cpu: &str) -> bool {
        orcjit_shim_is_cpu(self.target, Bytes::of(&self.triple), Bytes::of(cpu))
    }

    /// Every feature that `cpu` has once `features` are applied. All names must be known.
    pub fn enabled(&self, cpu: &str, features: &str) -> BTreeSet<String> {
        let mut enabled = BTreeSet::new();
        let mut insert = |feature: &[u8]| enabled.extend([text(feature)]);
        orcjit_shim_enabled_features(
            self.target,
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
