//! Which CPU and features a function gets, given those that its attributes name.

use std::collections::BTreeSet;

use super::Target;
use super::cpu::{RESERVE_X18, check_cpu, is_mode};
use super::features::{self, Switch};
use crate::base::error::{Error, Result};
use crate::base::platform::Arch;

/// A function's `"target-cpu"` and `"target-features"`.
#[derive(Debug, PartialEq)]
pub(crate) struct Attributes {
    pub cpu: String,
    pub features: String,
    /// All that the two turn on.
    pub enabled: BTreeSet<String>,
    /// The widest vector that a call passes in one register, in bytes.
    pub vector_width: u64,
}

/// The ways in which a function with given attributes can be compiled.
#[derive(Debug)]
pub(crate) struct AttributeChoices {
    /// The attributes with the target's CPU in place of a baseline one, and without the features that the
    /// host lacks.
    pub preferred: Attributes,
    /// As `preferred`, except that a baseline CPU stays if the function names it.
    pub unraised: Attributes,
    /// The attributes with every feature that the function asks for.
    pub as_asked: Attributes,
    /// The features that the function asks for and the host lacks.
    pub lacking: BTreeSet<String>,
}

impl Target {
    pub(crate) fn attribute_choices(&self, cpu: &str, features: &str) -> Result<AttributeChoices> {
        let (arch, choice, catalog) = (self.platform.arch, &self.choice, &self.catalog);
        let baseline = arch.is_baseline(cpu) || cpu == self.platform.baseline_cpu();
        let own_cpu =
            if arch.is_baseline(cpu) { self.platform.baseline_cpu() } else { check_cpu(arch, catalog, cpu)? };
        // Other versions of LLVM have features that this one would warn of.
        let mut own = features::parse(features);
        own.retain(|switch| catalog.features.contains(&switch.name) && !is_mode(&switch.name));

        let attributes = |cpu: &str, base: &[Switch], masked: bool| {
            let mut switches = [base, &own].concat();
            let mut enabled = catalog.enabled(cpu, &features::join(&switches));
            let lacking: BTreeSet<String> = enabled.intersection(&choice.lacking).cloned().collect();
            if masked && !lacking.is_empty() {
                switches.extend(lacking.iter().map(|name| Switch::new(name, false)));
                enabled = catalog.enabled(cpu, &features::join(&switches));
            }
            // A function's own list of features replaces the target machine's, so each list must reserve
            // x18 again.
            switches.extend(choice.reserve_x18.then(|| Switch::new(RESERVE_X18, true)));
            let vector_width = vector_width(arch, &enabled);
            (
                Attributes {
                    cpu: cpu.to_owned(),
                    features: features::join(&switches),
                    enabled,
                    vector_width,
                },
                lacking,
            )
        };
        let asked = if baseline { [&choice.changes[..], &own].concat() } else { own.clone() };
        if arch == Arch::X86_64 && asked.iter().any(|switch| switch.name == "sse2" && !switch.on) {
            let enabled = catalog.enabled(own_cpu, &features::join(&asked));
            // LLVM then has no register in which to return a `double`.
            if enabled.contains("sse") && !enabled.contains("sse2") && !enabled.contains("soft-float") {
                return Err(Error::option("feature", "-sse2", "x86-64 cannot have SSE without it"));
            }
        }
        let (as_asked, lacking) = attributes(own_cpu, &[], false);
        let choose = |raise: bool| {
            if raise {
                attributes(&choice.cpu, &choice.changes, true).0
            } else {
                attributes(own_cpu, &[], true).0
            }
        };
        Ok(AttributeChoices {
            preferred: choose(baseline),
            unraised: choose(cpu.is_empty()),
            as_asked,
            lacking,
        })
    }

    /// Whether LLVM knows a CPU, and it is no baseline.
    pub(crate) fn is_specific_cpu(&self, cpu: &str) -> bool {
        !self.platform.arch.is_baseline(cpu) && self.catalog.cpus.iter().any(|known| known == cpu)
    }

    /// Whether a target intrinsic, such as `llvm.x86.avx2.pmadd.wd`, is known to need only
    /// features that the target has.
    pub(crate) fn has_intrinsic(&self, name: &str) -> bool {
        if let Some(needs) = super::aarch64::intrinsic_needs(name) {
            return needs.iter().all(|feature| self.choice.enabled.contains(*feature));
        }
        let has_all =
            |features: &str| features.split(' ').all(|feature| self.choice.enabled.contains(feature));
        let Some(family) = name.split('.').nth(2) else { return false };
        let feature = match family {
            "sse41" => "sse4.1",
            "sse42" => "sse4.2",
            "rdtsc" | "rdtscp" | "xgetbv" | "flags" => return true,
            "rdrand" => "rdrnd",
            // These families hold the instructions of later extensions too.
            "aesni" if name.ends_with("256") || name.ends_with("512") => return has_all("vaes avx512f"),
            "aesni" => "aes",
            "pclmulqdq" if name.ends_with("256") || name.ends_with("512") => {
                return has_all("vpclmulqdq avx512f");
            }
            "pclmulqdq" => "pclmul",
            "avx512" if name.contains("vp2intersect") => "avx512vp2intersect",
            "avx512" => {
                return has_all(
                    "avx512vl avx512dq avx512cd avx512vbmi avx512vbmi2 avx512ifma avx512vnni avx512bitalg",
                );
            }
            "neon" | "sve" => return false,
            "avx2" if name.contains(".vpdp") => return false,
            other => other,
        };
        self.choice.enabled.contains(feature)
    }
}

fn vector_width(arch: Arch, enabled: &BTreeSet<String>) -> u64 {
    match arch {
        Arch::X86_64 if enabled.contains("avx512f") => 64,
        Arch::X86_64 if enabled.contains("avx") => 32,
        _ => 16,
    }
}
