//! AArch64's features, from what each OS says of them.
//!
//! LLVM's own probe knows a dozen features on Linux and none on macOS, and trusts a CPU's name for
//! the rest. Features that only control the CPU, or whose instructions do nothing where they are
//! missing (BTI, SSBS), are not listed: their absence must not keep a function from running.

use super::features::Switch;

struct FeatureProbe {
    /// LLVM's name. Those that the loaded LLVM does not know are dropped later.
    name: &'static str,
    /// Bits of Linux's `AT_HWCAP` words, counted on through them. All must be set.
    hwcaps: &'static [u32],
    /// Names under macOS's `hw.optional.arm.FEAT_`. All must be set.
    sysctls: &'static [&'static str],
    /// Arguments of Windows's `IsProcessorFeaturePresent`. All must be present.
    windows: &'static [u32],
}

const fn row(
    name: &'static str,
    hwcaps: &'static [u32],
    sysctls: &'static [&'static str],
    windows: &'static [u32],
) -> FeatureProbe {
    FeatureProbe { name, hwcaps, sysctls, windows }
}

const HWCAP2: u32 = 64;
const HWCAP3: u32 = 128;
/// Some kernels report SVE's extensions on a CPU that has them only in SME's streaming mode.
const SVE: u32 = 22;
const SME: u32 = HWCAP2 + 23;

const FEATURES: &[FeatureProbe] = &[
    row("aes", &[3, 4], &["AES", "PMULL"], &[30]),
    row("sha2", &[5, 6], &["SHA1", "SHA256"], &[30]),
    row("crc", &[7], &["CRC32"], &[31]),
    row("lse", &[8], &["LSE"], &[34]),
    row("fullfp16", &[9, 10], &["FP16"], &[67]),
    row("rdm", &[12], &["RDM"], &[]),
    row("jsconv", &[13], &["JSCVT"], &[44]),
    row("complxnum", &[14], &["FCMA"], &[]),
    row("rcpc", &[15], &["LRCPC"], &[45]),
    row("ccpp", &[16], &["DPB"], &[]),
    row("sha3", &[17, 21], &["SHA3", "SHA512"], &[64, 65]),
    row("sm4", &[18, 19], &["SM3", "SM4"], &[]),
    row("dotprod", &[20], &["DotProd"], &[43]),
    row("fp16fml", &[23], &["FHM"], &[]),
    row("lse2", &[25], &["LSE2"], &[62]),
    row("rcpc-immo", &[26], &["LRCPC2"], &[]),
    row("flagm", &[27], &["FlagM"], &[]),
    row("sb", &[29], &["SB"], &[]),
    row("pauth", &[30, 31], &["PAuth"], &[]),
    row("cmpbr", &[33], &["CMPBR"], &[]),
    row("fprcvt", &[34], &["FPRCVT"], &[]),
    row("f8f32mm", &[35], &[], &[]),
    row("f8f16mm", &[36], &[], &[]),
    row("ccdp", &[HWCAP2], &["DPB2"], &[]),
    row("altnzcv", &[HWCAP2 + 7], &["FlagM2"], &[]),
    row("fptoint", &[HWCAP2 + 8], &["FRINTTS"], &[]),
    row("i8mm", &[HWCAP2 + 13], &["I8MM"], &[66]),
    row("bf16", &[HWCAP2 + 14], &["BF16"], &[68]),
    row("rand", &[HWCAP2 + 16], &["RNG"], &[]),
    row("mte", &[HWCAP2 + 18], &["MTE2"], &[]),
    row("wfxt", &[HWCAP2 + 31], &["WFxT"], &[]),
    row("cssc", &[HWCAP2 + 34], &["CSSC"], &[]),
    row("mops", &[HWCAP2 + 43], &["MOPS"], &[]),
    row("hbc", &[HWCAP2 + 44], &["HBC"], &[]),
    row("rcpc3", &[HWCAP2 + 46], &["LRCPC3"], &[]),
    row("lse128", &[HWCAP2 + 47], &["LSE128"], &[]),
    row("lut", &[HWCAP2 + 49], &["LUT"], &[]),
    row("faminmax", &[HWCAP2 + 50], &["FAMINMAX"], &[]),
    row("fp8", &[HWCAP2 + 48, HWCAP2 + 51], &["FP8"], &[]),
    row("fp8fma", &[HWCAP2 + 52], &[], &[]),
    row("fp8dot4", &[HWCAP2 + 53], &[], &[]),
    row("fp8dot2", &[HWCAP2 + 54], &[], &[]),
    row("lsfe", &[HWCAP3 + 2], &[], &[]),
    row("ls64", &[HWCAP3 + 3], &[], &[]),
    row("sve", &[SVE], &["SVE"], &[46]),
    row("sve2", &[SVE, HWCAP2 + 1], &[], &[46, 47]),
    row("sve2p1", &[SVE, HWCAP2 + 36], &[], &[46, 48]),
    row("sve2p2", &[SVE, 41], &[], &[]),
    row("f32mm", &[SVE, HWCAP2 + 10], &[], &[46, 58]),
    row("f64mm", &[SVE, HWCAP2 + 11], &[], &[46, 59]),
    // LLVM has renamed these four.
    row("sve-aes", &[SVE, HWCAP2 + 2, HWCAP2 + 3], &[], &[46, 49, 50]),
    row("sve2-aes", &[SVE, HWCAP2 + 2, HWCAP2 + 3], &[], &[46, 49, 50]),
    row("sve-bitperm", &[SVE, HWCAP2 + 4], &[], &[46, 51]),
    row("sve2-bitperm", &[SVE, HWCAP2 + 4], &[], &[46, 51]),
    row("sve-sha3", &[SVE, HWCAP2 + 5], &[], &[46, 55]),
    row("sve2-sha3", &[SVE, HWCAP2 + 5], &[], &[46, 55]),
    row("sve-sm4", &[SVE, HWCAP2 + 6], &[], &[46, 56]),
    row("sve2-sm4", &[SVE, HWCAP2 + 6], &[], &[46, 56]),
    row("sme", &[SME], &["SME"], &[70]),
    row("sme2", &[SME, HWCAP2 + 37], &["SME2"], &[71]),
    row("sme2p1", &[SME, HWCAP2 + 38], &["SME2p1"], &[72]),
    row("sme2p2", &[SME, 42], &["SME2p2"], &[73]),
    row("sme-i16i64", &[SME, HWCAP2 + 24], &["SME_I16I64"], &[86]),
    row("sme-f64f64", &[SME, HWCAP2 + 25], &["SME_F64F64"], &[85]),
    row("sme-fa64", &[SME, HWCAP2 + 30], &[], &[]),
    row("sme-b16b16", &[SME, HWCAP2 + 41], &["SME_B16B16"], &[84]),
    row("sme-f16f16", &[SME, HWCAP2 + 42], &["SME_F16F16"], &[83]),
];

impl FeatureProbe {
    /// Whether the feature's instructions trap unless the OS has turned them on. An OS that does not know
    /// the feature has not turned them on.
    fn needs_the_os(&self) -> bool {
        self.hwcaps.contains(&SVE) || self.hwcaps.contains(&SME) || matches!(self.name, "fp8" | "mops")
    }
}

/// Turns the OS's answers into switches. Where `answer` is `None` the OS does not say, and the CPU's name
/// decides, unless the feature needs the OS.
fn decode(answer: impl Fn(&FeatureProbe) -> Option<bool>) -> Vec<Switch> {
    let switch = |feature: &FeatureProbe| {
        let on = answer(feature).or(feature.needs_the_os().then_some(false))?;
        Some(Switch::new(feature.name, on))
    };
    FEATURES.iter().filter_map(switch).collect()
}

/// Decodes Linux's `AT_HWCAP`, `AT_HWCAP2` and `AT_HWCAP3`.
pub(crate) fn from_hwcaps(words: [u64; 3]) -> Vec<Switch> {
    decode(|feature| Some(feature.hwcaps.iter().all(|bit| words[*bit as usize / 64] >> (bit % 64) & 1 == 1)))
}

/// Decodes macOS's flags. `sysctl` is given a full name, and returns `None` if this macOS does not have
/// it.
pub(crate) fn from_sysctl(sysctl: impl Fn(&str) -> Option<bool>) -> Vec<Switch> {
    decode(|feature| {
        let answers = feature.sysctls.iter().map(|name| sysctl(&format!("hw.optional.arm.FEAT_{name}")));
        answers.reduce(|a, b| Some(a? && b?))?
    })
}

/// Decodes the answers of Windows's `IsProcessorFeaturePresent`.
pub(crate) fn from_windows(is_present: impl Fn(u32) -> bool) -> Vec<Switch> {
    // Windows says no to a number that it does not know, and those from here on are recent.
    const FIRST_RECENT: u32 = 46;
    let knows_recent = (62..=68).any(&is_present);
    decode(|feature| {
        let newest = *feature.windows.iter().max()?;
        let on = feature.windows.iter().all(|&number| is_present(number));
        (on || newest < FIRST_RECENT || knows_recent).then_some(on)
    })
}

/// The features that an intrinsic such as `llvm.aarch64.neon.sdot.v4i32.v16i8` needs, if it is
/// one of Advanced SIMD's or as basic. Most need none of the extensions that a CPU's name implies.
pub(crate) fn intrinsic_needs(name: &str) -> Option<Vec<&'static str>> {
    const BY_PREFIX: &[(&[&str], &str)] = &[
        (&["sdot", "udot"], "dotprod"),
        (&["usdot", "smmla", "ummla", "usmmla"], "i8mm"),
        (&["bf"], "bf16"),
        (&["fmlal", "fmlsl"], "fp16fml"),
        (&["sqrdmlah", "sqrdmlsh"], "rdm"),
        (&["vcadd", "vcmla"], "complxnum"),
        (&["frint32", "frint64"], "fptoint"),
        (&["pmull64", "aes"], "aes"),
        (&["sha1", "sha256"], "sha2"),
        (&["sha512", "eor3", "bcax", "rax1", "xar"], "sha3"),
        (&["sm3", "sm4"], "sm4"),
        (&["crc32"], "crc"),
        (&["famax", "famin"], "faminmax"),
        (&["vluti"], "lut"),
    ];
    let name = name.strip_prefix("llvm.aarch64.")?;
    let operation = match name.split_once('.') {
        Some(("neon" | "sisd" | "crypto", operation)) => operation,
        _ if name.starts_with("crc32") => name,
        _ => return None,
    };
    if ["fp8", "fmmla", "fdot"].iter().any(|recent| operation.starts_with(recent)) {
        return None;
    }
    let extensions = BY_PREFIX
        .iter()
        .filter(|(prefixes, _)| prefixes.iter().any(|prefix| operation.starts_with(prefix)))
        .map(|(_, feature)| *feature);
    let on_halves = operation.split('.').skip(1).any(|ty| ty.ends_with("f16") && !ty.ends_with("bf16"));
    Some(extensions.chain(["neon"]).chain(on_halves.then_some("fullfp16")).collect())
}
