//! Which CPU and features a target gets.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::features::{self, Switch};
use crate::base::error::{Error, Result, nearest};
use crate::base::platform::{Arch, Platform};
use crate::ffi::target::Catalog;

/// A machine, as its OS describes it.
#[derive(Clone, Debug)]
pub(crate) struct HostCpu {
    /// LLVM's name for the CPU, if LLVM knows it.
    pub name: String,
    /// Every feature that can be probed, and whether the OS has enabled it.
    pub features: Vec<Switch>,
}

/// The CPU and features that the user has asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct CpuRequest {
    pub cpu: Option<String>,
    pub features: String,
    pub reserve_x18: bool,
}

/// The CPU and features that code is generated for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CpuChoice {
    pub cpu: String,
    /// How the features differ from those that the CPU's name implies. LLVM hashes this list at
    /// every query of a function's subtarget, so it is kept short.
    pub changes: Vec<Switch>,
    /// The list that users are shown: the probed features that are on, and then `changes`.
    pub described: Vec<Switch>,
    /// Every feature that is on, with those that others imply.
    pub enabled: BTreeSet<String>,
    /// What the machine that will run the code is known not to have.
    pub lacking: BTreeSet<String>,
    pub reserve_x18: bool,
}

pub(super) const RESERVE_X18: &str = "reserve-x18";

/// `host` is the machine to compile for, if that is known. With `must_run`, the code will run
/// there whatever the request says.
pub(crate) fn choose(
    platform: Platform,
    catalog: &Catalog,
    host: Option<&HostCpu>,
    must_run: bool,
    request: &CpuRequest,
) -> Result<CpuChoice> {
    let named = request.cpu.as_deref().filter(|cpu| !matches!(*cpu, "" | "host" | "native"));
    let host = host.filter(|_| must_run || named.is_none());
    let cpu = match (named, host) {
        (Some(cpu), _) => check_cpu(platform.arch, catalog, cpu)?,
        (None, Some(host)) if check_cpu(platform.arch, catalog, &host.name).is_ok() => &host.name,
        (None, _) => platform.baseline_cpu(),
    };
    let probed =
        host.iter().flat_map(|host| &host.features).filter(|switch| catalog.features.contains(&switch.name));
    let (present, absent): (Vec<Switch>, Vec<Switch>) = probed.cloned().partition(|switch| switch.on);
    let mut lacking: BTreeSet<String> = absent.into_iter().map(|switch| switch.name).collect();

    let mut switches = if named.is_none() { present.clone() } else { Vec::new() };
    for switch in features::parse(&request.features) {
        check_feature(catalog, &switch.name)?;
        let implied = if switch.on { implied_by(catalog, platform, &switch) } else { BTreeSet::new() };
        match implied.intersection(&lacking).next() {
            Some(_) if must_run => {
                return Err(Error::option("feature", &switch.name, "this CPU or OS lacks it"));
            }
            _ => lacking.retain(|name| !implied.contains(name)),
        }
        switches.push(switch);
    }
    // The missing features come last, since turning a feature off also turns off all that build on it:
    // SVE2 goes with SVE.
    switches.extend(lacking.iter().map(|name| Switch::new(name, false)));
    let forced = platform.owns_x18() || (platform.arch == Arch::AArch64 && request.reserve_x18);
    switches.extend(forced.then(|| Switch::new(RESERVE_X18, true)));

    let enabled = catalog.enabled(cpu, &features::join(&switches));
    let by_name = catalog.enabled(cpu, "");
    let added = enabled.difference(&by_name).map(|name| Switch::new(name, true));
    let changes: Vec<Switch> =
        added.chain(by_name.difference(&enabled).map(|name| Switch::new(name, false))).collect();
    let mut described: Vec<Switch> = present
        .into_iter()
        .filter(|switch| enabled.contains(&switch.name) && by_name.contains(&switch.name))
        .collect();
    described.sort_by(|a, b| a.name.cmp(&b.name));
    described.extend(changes.iter().cloned());
    let reserve_x18 = enabled.contains(RESERVE_X18);
    Ok(CpuChoice { cpu: cpu.to_owned(), changes, described, enabled, lacking, reserve_x18 })
}

/// The features that turning `switch` on adds to those of a baseline CPU.
fn implied_by(catalog: &Catalog, platform: Platform, switch: &Switch) -> BTreeSet<String> {
    let cpu = if platform.arch == Arch::X86_64 { "x86-64" } else { "generic" };
    let with = catalog.enabled(cpu, &features::join([switch]));
    with.difference(&catalog.enabled(cpu, "")).cloned().collect()
}

pub(super) fn check_cpu<'a>(arch: Arch, catalog: &Catalog, cpu: &'a str) -> Result<&'a str> {
    if !catalog.has_cpu(cpu) {
        let nearest = nearest(cpu, &catalog.cpus).cloned();
        return Err(Error::Option {
            option: "CPU",
            value: cpu.to_owned(),
            reason: "LLVM knows no such CPU for this target".into(),
            nearest,
        });
    }
    if arch == Arch::X86_64 && !catalog.enabled(cpu, "").contains("64bit") {
        return Err(Error::option("CPU", cpu, "it is a 32-bit CPU"));
    }
    Ok(cpu)
}

fn check_feature(catalog: &Catalog, name: &str) -> Result<()> {
    if is_mode(name) {
        return Err(Error::option("feature", name, "the target decides it"));
    }
    if catalog.features.contains(name) {
        return Ok(());
    }
    let nearest = nearest(name, &catalog.features).cloned();
    Err(Error::Option {
        option: "feature",
        value: name.to_owned(),
        reason: "LLVM knows no such feature for this target".into(),
        nearest,
    })
}

/// Whether a feature selects x86's 16-, 32- or 64-bit mode.
pub(super) fn is_mode(name: &str) -> bool {
    name == "64bit" || name.ends_with("bit-mode")
}
