//! What follows from the architecture and the OS alone.

use inkwell::targets::CodeModel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arch {
    X86_64,
    AArch64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Os {
    Linux,
    Mac,
    Windows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Platform {
    pub arch: Arch,
    pub os: Os,
}

impl Arch {
    pub fn of_triple(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "x86_64" | "x86_64h" | "amd64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::AArch64),
            _ => None,
        }
    }

    /// Whether a function with this `"target-cpu"` has expressed no preference.
    pub fn is_baseline(self, cpu: &str) -> bool {
        match self {
            Self::X86_64 => matches!(cpu, "" | "generic" | "x86-64"),
            Self::AArch64 => matches!(cpu, "" | "generic"),
        }
    }
}

impl Platform {
    pub fn of_triple(triple: &str) -> Option<Self> {
        let os = triple.split('-').skip(1).find_map(|part| match part {
            _ if part.starts_with("linux") => Some(Os::Linux),
            _ if part.starts_with("darwin") || part.starts_with("macos") => Some(Os::Mac),
            "windows" | "win32" => Some(Os::Windows),
            _ => None,
        })?;
        Some(Self { arch: Arch::of_triple(triple)?, os })
    }

    pub fn triple(self) -> &'static str {
        match (self.arch, self.os) {
            (Arch::X86_64, Os::Linux) => "x86_64-unknown-linux-gnu",
            (Arch::AArch64, Os::Linux) => "aarch64-unknown-linux-gnu",
            (Arch::X86_64, Os::Mac) => "x86_64-apple-macosx11.0.0",
            (Arch::AArch64, Os::Mac) => "arm64-apple-macosx11.0.0",
            (Arch::X86_64, Os::Windows) => "x86_64-pc-windows-msvc",
            (Arch::AArch64, Os::Windows) => "aarch64-pc-windows-msvc",
        }
    }

    /// The oldest CPU that the platform runs on.
    pub fn baseline_cpu(self) -> &'static str {
        match (self.arch, self.os) {
            (Arch::X86_64, Os::Mac) => "penryn",
            (Arch::X86_64, _) => "x86-64",
            (Arch::AArch64, Os::Mac) => "apple-m1",
            (Arch::AArch64, _) => "generic",
        }
    }

    /// Whether the OS may overwrite x18 at any moment, or keeps its own data there.
    pub fn owns_x18(self) -> bool {
        self.arch == Arch::AArch64 && self.os != Os::Linux
    }

    /// Position-independent code in the small model reaches any address through its GOT. COFF has
    /// none, so there every import is made a `dllimport`.
    pub fn code_model(self) -> CodeModel {
        CodeModel::Small
    }

    /// The name by which users know a symbol that an object spells `symbol`.
    pub fn source_name(self, symbol: &[u8]) -> &[u8] {
        match self.os {
            Os::Mac => symbol.strip_prefix(b"_").unwrap_or(symbol),
            _ => symbol,
        }
    }

    /// The name by which users know a global of IR. There, a leading `\01` means that the rest is the
    /// object's spelling.
    pub fn source_name_of_ir(self, name: &[u8]) -> &[u8] {
        name.strip_prefix(b"\x01").map_or(name, |symbol| self.source_name(symbol))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_platform_has_its_policy() {
        let table = [
            ("x86_64-unknown-linux5.10.0-gnu2.31.0", "x86-64", false, CodeModel::Small),
            ("aarch64-linux-gnu", "generic", false, CodeModel::Small),
            ("x86_64-apple-darwin", "penryn", false, CodeModel::Small),
            ("arm64-apple-macosx14.0.0", "apple-m1", true, CodeModel::Small),
            ("x86_64-pc-windows-msvc19.33.0", "x86-64", false, CodeModel::Small),
            ("aarch64-pc-windows-msvc", "generic", true, CodeModel::Small),
        ];
        for (triple, cpu, x18, model) in table {
            let platform = Platform::of_triple(triple).unwrap();
            assert_eq!(
                (platform.baseline_cpu(), platform.owns_x18(), platform.code_model()),
                (cpu, x18, model),
                "{triple}"
            );
            assert_eq!(Platform::of_triple(platform.triple()), Some(platform));
        }
    }

    #[test]
    fn other_platforms_are_not_mistaken_for_ours() {
        for triple in [
            "",
            "i686-pc-linux-gnu",
            "aarch64_be-linux-gnu",
            "arm64_32-apple-watchos",
            "x86_64-unknown-freebsd",
        ] {
            assert_eq!(Platform::of_triple(triple), None, "{triple}");
        }
    }

    #[test]
    fn only_mach_o_has_a_symbol_prefix() {
        let mac = Platform { arch: Arch::AArch64, os: Os::Mac };
        let linux = Platform { os: Os::Linux, ..mac };
        assert_eq!(mac.source_name(b"__Z1f"), b"_Z1f");
        assert_eq!(mac.source_name_of_ir(b"\x01_f"), b"f");
        assert_eq!(mac.source_name_of_ir(b"_f"), b"_f");
        assert_eq!(linux.source_name_of_ir(b"\x01_f"), b"_f");
    }
}
