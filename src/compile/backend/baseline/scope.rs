//! What the generator takes on, apart from instructions: which modules, sections and CPUs.

use crate::base::platform::{Arch, Os, Platform};
use crate::compile::job::{Company, Options};
use crate::ffi::context::Module;
use crate::ffi::decoded::{Global, GlobalKind, Globals, Reason};
use crate::ffi::metadata::Metadata;
use crate::ffi::reader::ModuleView;
use crate::target::Target;

/// The smallest page of any platform, to which every section may be aligned.
pub(super) const LARGEST_ALIGNMENT: u64 = 4096;

/// Module flags that change nothing in this generator's code. Any other must be 0.
const IGNORABLE_FLAGS: &[&str] = &[
    "CG Profile",
    "Code Model",
    "CodeView",
    "DWARF64",
    "Debug Info Version",
    "Dwarf Version",
    "EnableSplitLTOUnit",
    "Large Data Threshold",
    "MaxTLSAlign",
    "PIC Level",
    "PIE Level",
    "ProfileSummary",
    "RtLibUseGOT",
    "SDK Version",
    "ThinLTO",
    "UnifiedLTO",
    "debug-info-assignment-tracking",
    "direct-access-external-data",
    "frame-pointer",
    "openmp",
    "uwtable",
    "wchar_size",
];

/// Refuses a module of which no part can be compiled apart from the rest.
pub(super) fn admit(
    module: &Module<'_>,
    globals: &Globals<'_>,
    platform: Platform,
    options: &Options,
) -> Result<(), Reason> {
    if module.has_assembly() {
        return Err(Reason::Assembly);
    }
    if options.debug_info && ModuleView::of(module).has_debug_info() {
        return Err(Reason::DebugInfo);
    }
    let is_ignorable = |flag: Metadata<'_>| match flag.operands()[..] {
        [_, _, Metadata::Integer(0)] => true,
        [_, Metadata::Text(key), _] => IGNORABLE_FLAGS.iter().any(|known| known.as_bytes() == key),
        _ => false,
    };
    // The objects have no groups. Weak linkage merges the rest alike, but does not keep the entries of a list
    // apart, or drop them.
    let needs_group = |global: &Global<'_>| {
        let is_listed = global.kind == GlobalKind::Variable && !global.section().is_empty();
        global.has_comdat && (is_listed || options.company != Company::Alone && !global.has_plain_comdat)
    };
    // A JIT reads these from the IR, but another linker looks for them in the object.
    let instructs_linker = || {
        [c"llvm.dependent-libraries", c"llvm.linker.options"]
            .into_iter()
            .any(|list| !module.named_metadata(list).is_empty())
            || module.globals().any(|global| global.is_dll_export())
    };
    let is_plain = module.named_metadata(c"llvm.module.flags").into_iter().all(is_ignorable)
        && globals.iter().all(|global| has_plain_name(global, globals, platform) && !needs_group(global))
        && !(options.company == Company::Unknown && instructs_linker());
    if is_plain { Ok(()) } else { Err(Reason::Module) }
}

/// Whether a global's symbol is its own, and is not one that LLVM's code generator defines.
fn has_plain_name(global: &Global<'_>, globals: &Globals<'_>, platform: Platform) -> bool {
    let name = platform.source_name_of_ir(global.name());
    let has_twin = global.name().starts_with(b"\x01") && (name.is_empty() || globals.find(name).is_some());
    let is_llvms = name.starts_with(b"__emutls_v.")
        || name.starts_with(b"__emutls_t.")
        || name.ends_with(b"_LLVM_StackMaps");
    !has_twin && !is_llvms && !name.contains(&0)
}

/// Whether a function may lie with the others. Sections such as `.text.startup` are only hints.
pub(super) fn is_plain_code(function: &Global<'_>, platform: Platform) -> bool {
    let section = function.section();
    let is_hint = section.starts_with(b".text.")
        || platform.os == Os::Mac && section.starts_with(b"__TEXT,__StaticInit");
    (section.is_empty() || is_hint) && function.alignment <= LARGEST_ALIGNMENT
}

/// The verdict on each pair of `"target-cpu"` and `"target-features"` that has been met.
#[derive(Default)]
pub(super) struct KnownCpus(Vec<([Vec<u8>; 2], Option<bool>)>);

impl KnownCpus {
    /// Fails for features that change the convention, or forbid instructions that the generator uses.
    pub fn has_fma(&mut self, target: &Target, cpu: [&[u8]; 2]) -> Result<bool, Reason> {
        const MOST: usize = 64;
        if let Some((_, verdict)) = self.0.iter().find(|(known, _)| *known == cpu) {
            return verdict.ok_or(Reason::Attribute);
        }
        let [name, features] = cpu.map(String::from_utf8_lossy);
        let verdict = target.attribute_choices(&name, &features).ok().and_then(|choices| {
            let has = |feature: &str| choices.preferred.enabled.contains(feature);
            let forbids = |feature: &String| {
                let starts = [
                    "soft-float",
                    "retpoline",
                    "lvi-",
                    "seses",
                    "harden-sls",
                    "strict-align",
                    "reserve-",
                    "call-saved-",
                    "tagged-globals",
                    "execute-only",
                ];
                starts.iter().any(|start| feature.starts_with(start)) && feature != "reserve-x18"
            };
            let (has_floats, has_fma) = match target.platform.arch {
                // With FMA4 alone, LLVM would fuse where this generator cannot.
                Arch::X86_64 => (has("sse2") && (has("fma") || !has("fma4")), has("fma")),
                Arch::AArch64 => (has("fp-armv8") && has("neon"), true),
            };
            (has_floats && !choices.preferred.enabled.iter().any(forbids)).then_some(has_fma)
        });
        self.0.truncate(MOST - 1);
        self.0.insert(0, (cpu.map(<[u8]>::to_vec), verdict));
        verdict.ok_or(Reason::Attribute)
    }
}
