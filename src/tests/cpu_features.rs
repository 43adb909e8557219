//! Tests of the choice of features, on descriptions of machines.

use crate::target::Target;
use crate::target::aarch64::{from_hwcaps, from_sysctl, from_windows, intrinsic_needs};
use crate::target::cpu::{CpuRequest, HostCpu};
use crate::target::features::{self, Switch};

const LINUX: &str = "aarch64-unknown-linux-gnu";
const MAC: &str = "arm64-apple-macosx11.0.0";
const WINDOWS: &str = "aarch64-pc-windows-msvc";

// The `Features` lines of /proc/cpuinfo. The Neoverses are Graviton 2, 3 and 4.
const A72: &str = "fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid";
const N1: &str =
    "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp ssbs";
const V1: &str = "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm jscvt fcma \
    lrcpc dcpop sha3 sm3 sm4 asimddp sha512 sve asimdfhm dit uscat ilrcpc flagm ssbs paca pacg dcpodp svei8mm \
    svebf16 i8mm bf16 dgh rng";
const V2: &str = "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm jscvt fcma \
    lrcpc dcpop sha3 asimddp sha512 sve asimdfhm dit uscat ilrcpc flagm sb paca pacg dcpodp sve2 sveaes svepmull \
    svebitperm svesha3 flagm2 frint svei8mm svebf16 i8mm bf16 dgh rng bti";

// `sysctl hw.optional.arm`, with a minus for 0.
const M1: &str = "CRC32 FlagM FlagM2 FHM DotProd SHA3 RDM LSE SHA256 SHA512 SHA1 AES PMULL -SPECRES SB FRINTTS \
    LRCPC LRCPC2 FCMA JSCVT PAuth -PAuth2 -FPAC DPB DPB2 -BF16 -EBF16 -I8MM -WFxT -RPRES -CSSC -HBC -ECV -AFP LSE2 \
    CSV2 CSV3 DIT FP16 -SSBS -BTI -SME -SME2 -SME_F64F64 -SME_I16I64";
const M4: &str = "CRC32 FlagM FlagM2 FHM DotProd SHA3 RDM LSE SHA256 SHA512 SHA1 AES PMULL -SPECRES SB FRINTTS \
    LRCPC LRCPC2 FCMA JSCVT PAuth PAuth2 FPAC DPB DPB2 BF16 -EBF16 I8MM WFxT RPRES -CSSC -HBC ECV AFP LSE2 \
    CSV2 CSV3 DIT FP16 -SSBS BTI SME SME2 SME_F64F64 SME_I16I64";

/// Not a recording: the numbers in `winnt.h` of the extensions that the chip is known to have.
const SNAPDRAGON_X: &[u32] = &[29, 30, 31, 34, 43, 44, 45, 62, 64, 65, 66, 67, 68];

fn linux(name: &str, line: &str) -> HostCpu {
    const NAMES: [&str; 2] = [
        "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm jscvt fcma lrcpc dcpop \
         sha3 sm3 sm4 asimddp sha512 sve asimdfhm dit uscat ilrcpc flagm ssbs sb paca pacg",
        "dcpodp sve2 sveaes svepmull svebitperm svesha3 svesm4 flagm2 frint svei8mm svef32mm svef64mm svebf16 \
         i8mm bf16 dgh rng bti",
    ];
    let [first, second] = NAMES.map(|names| {
        let set = names.split(' ').enumerate().filter(|(_, name)| line.split(' ').any(|has| has == *name));
        set.map(|(bit, _)| 1u64 << bit).sum::<u64>()
    });
    assert_eq!((first.count_ones() + second.count_ones()) as usize, line.split(' ').count());
    HostCpu { name: name.into(), features: from_hwcaps([first, second, 0]) }
}

fn mac(name: &str, listing: &str) -> HostCpu {
    let known = features::parse(&listing.replace(' ', ","));
    let sysctl = |key: &str| {
        let key = key.strip_prefix("hw.optional.arm.FEAT_")?;
        known.iter().find(|switch| switch.name == key).map(|switch| switch.on)
    };
    HostCpu { name: name.into(), features: from_sysctl(sysctl) }
}

fn windows(name: &str, present: &[u32]) -> HostCpu {
    HostCpu { name: name.into(), features: from_windows(|number| present.contains(&number)) }
}

fn target(triple: &str, host: &HostCpu, request: &CpuRequest) -> Target {
    Target::new(triple, Some(host), true, request).unwrap()
}

/// Checks what LLVM makes of the CPU and the features that it is given.
#[track_caller]
fn assert_gets(target: &Target, cpu: &str, features: &str, expected: &str) {
    let enabled = target.catalog.enabled(cpu, features);
    for Switch { name, on } in features::parse(&expected.replace(' ', ",")) {
        assert!(target.catalog.features.contains(&name), "{name} is no feature");
        assert_eq!(enabled.contains(&name), on, "{name} on {cpu} with {features}");
    }
}

#[test]
fn each_machine_gets_what_its_os_reports() {
    let without = |line: &str, hidden: &[&str]| {
        line.split(' ').filter(|name| !hidden.contains(name)).collect::<Vec<_>>().join(" ")
    };
    let table = [
        (LINUX, linux("cortex-a72", A72), "cortex-a72", "neon crc aes -lse -fullfp16 -dotprod -reserve-x18"),
        // A Raspberry Pi 4 has no cryptography, which its CPU's name implies.
        (LINUX, linux("cortex-a72", "fp asimd evtstrm crc32 cpuid"), "cortex-a72", "crc -aes -sha2"),
        (LINUX, linux("neoverse-n1", N1), "neoverse-n1", "lse fullfp16 dotprod rcpc -sve -bf16 -lse2"),
        (LINUX, linux("neoverse-v1", V1), "neoverse-v1", "sve bf16 i8mm sm4 lse2 rand -sve2"),
        (LINUX, linux("neoverse-v2", V2), "neoverse-v2", "sve sve2 sve2-bitperm bf16 sha3 -mte -sm4 -sme"),
        // Virtual machines, the second of which reports SVE2 without SVE.
        (LINUX, linux("neoverse-v1", N1), "neoverse-v1", "lse fullfp16 -sve -bf16 -i8mm -pauth -lse2"),
        (LINUX, linux("neoverse-v2", &without(V2, &["sve"])), "neoverse-v2", "bf16 i8mm lse -sve -sve2"),
        (LINUX, linux("generic", V2), "generic", "sve2 lse fullfp16 bf16 dotprod"),
        (LINUX, linux("neoverse-v99", V2), "generic", "sve2 lse fullfp16 bf16 dotprod"),
        (MAC, mac("apple-m1", M1), "apple-m1", "fullfp16 fp16fml lse sha3 reserve-x18 -bf16 -sve -sme"),
        (MAC, mac("apple-m4", M4), "apple-m4", "fullfp16 bf16 i8mm sme2 sme-f64f64 reserve-x18 -sve -sve2"),
        (MAC, mac("apple-m99", M4), "apple-m1", "fullfp16 bf16 i8mm sme2 reserve-x18 -sve"),
        // LLVM takes a chip that it does not know for the newest that it does.
        (MAC, mac("apple-m4", M1), "apple-m4", "fullfp16 lse -bf16 -i8mm -sme -sme2"),
        // macOS 11 has none of the names.
        (MAC, mac("apple-m1", ""), "apple-m1", "fullfp16 lse dotprod crc -sme"),
        (WINDOWS, windows("oryon-1", SNAPDRAGON_X), "oryon-1", "fullfp16 bf16 i8mm rdm reserve-x18 -sve"),
        (WINDOWS, windows("generic", SNAPDRAGON_X), "generic", "fullfp16 bf16 i8mm lse dotprod sha3 -sve"),
        // An older Windows denies what it has no number for, and does not save SVE's registers.
        (WINDOWS, windows("oryon-1", &SNAPDRAGON_X[..7]), "oryon-1", "fullfp16 bf16 lse"),
        (WINDOWS, windows("neoverse-n2", &SNAPDRAGON_X[..7]), "neoverse-n2", "fullfp16 -sve -sve2"),
    ];
    for (triple, host, cpu, expected) in table {
        let target = target(triple, &host, &CpuRequest::default());
        assert_eq!(target.cpu(), cpu);
        assert_gets(&target, cpu, target.features(), expected);
        assert_gets(&target, cpu, &features::join(&target.choice.changes), expected);
        let function = target.attribute_choices("generic", "+neon").unwrap().preferred;
        assert_gets(&target, &function.cpu, &function.features, expected);
    }
}

#[test]
fn no_named_cpu_brings_an_extension_that_the_host_lacks() {
    let host = linux("cortex-a72", A72);
    let plain = target(LINUX, &host, &CpuRequest::default());
    let expected = "neon -lse -lse2 -rcpc -fullfp16 -dotprod -bf16 -sve -sme -mops -cssc -pauth -v8.1a";
    for cpu in &plain.catalog.cpus {
        let function = plain.attribute_choices(cpu, "+neon").unwrap().preferred;
        assert_gets(&plain, &function.cpu, &function.features, expected);
    }
    let named =
        target(LINUX, &host, &CpuRequest { cpu: Some("neoverse-v2".into()), ..CpuRequest::default() });
    assert_gets(&named, "neoverse-v2", named.features(), expected);

    let request = CpuRequest { features: "+sve2".into(), ..CpuRequest::default() };
    let error = Target::new(LINUX, Some(&host), true, &request).unwrap_err().to_string();
    assert!(error.contains("sve2") && error.contains("lacks"), "{error}");
}

#[test]
fn what_clang_writes_for_a_mac_lacks_nothing_on_any_mac() {
    for host in [mac("apple-m1", M1), mac("apple-m4", M4)].iter() {
        let target = target(MAC, host, &CpuRequest::default());
        let options = target.attribute_choices("apple-m1", "+v8.4a,+ssbs,+predres,+pauth,+sha3").unwrap();
        assert!(options.lacking.is_empty(), "{:?}", options.lacking);
    }
}

#[test]
fn avx_512_goes_when_the_os_does_not_save_it() {
    let host = HostCpu { name: "icelake-server".into(), features: features::parse("+avx2,+fma,-avx512f") };
    let target = target("x86_64-unknown-linux-gnu", &host, &CpuRequest::default());
    assert_gets(&target, target.cpu(), target.features(), "avx2 -avx512f -avx512vl -avx512vnni");
}

#[test]
fn nothing_frees_x18_where_it_is_reserved() {
    for (triple, forced, reserved) in
        [(MAC, false, true), (WINDOWS, false, true), (LINUX, true, true), (LINUX, false, false)]
    {
        let request =
            CpuRequest { features: "-reserve-x18".into(), reserve_x18: forced, ..CpuRequest::default() };
        let target = Target::new(triple, None, false, &request).unwrap();
        assert_eq!(target.reserves_x18(), reserved);
        let expected = if reserved { "reserve-x18" } else { "-reserve-x18" };
        for (cpu, features) in [("", ""), ("generic", "-reserve-x18"), ("neoverse-n1", "+neon,-reserve-x18")]
        {
            let options = target.attribute_choices(cpu, features).unwrap();
            for attributes in [options.preferred, options.unraised, options.as_asked] {
                assert_gets(&target, &attributes.cpu, &attributes.features, expected);
            }
        }
    }
}

#[test]
fn intrinsics_name_the_extensions_that_they_need() {
    let needs = |name| intrinsic_needs(&format!("llvm.aarch64.{name}")).map(|needs| needs.join(" "));
    assert_eq!(needs("neon.tbl1.v16i8").unwrap(), "neon");
    assert_eq!(needs("neon.sdot.v4i32.v16i8").unwrap(), "dotprod neon");
    assert_eq!(needs("neon.fmax.v8f16").unwrap(), "neon fullfp16");
    assert_eq!(needs("neon.bfdot.v4f32.v8bf16").unwrap(), "bf16 neon");
    assert_eq!(needs("crypto.aese").unwrap(), "aes neon");
    assert_eq!(needs("crc32cx").unwrap(), "crc neon");
    assert_eq!(["sve.ptrue.nxv4i1", "neon.fp8.fdot2.v4f16.v8i8", "rndr"].map(needs), [None, None, None]);
}
