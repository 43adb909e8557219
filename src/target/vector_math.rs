//! The libraries of vector maths: what each calls its routines, and what a caller of one needs.
//!
//! LLVM's own tables are not used. They list routines that a system may lack, and leave out most of
//! those that glibc has.

use serde::{Deserialize, Serialize};

use crate::base::platform::{Arch, Os, Platform};

/// libm's functions, by their names for `double`. `lgamma` is left out, since it also writes `signgam`.
const FUNCTIONS: [&str; 27] = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp",
    "exp10", "exp2", "expm1", "hypot", "log", "log10", "log1p", "log2", "pow", "sin", "sinh", "tan", "tanh",
    "tgamma",
];

/// One of [`FUNCTIONS`], for `float` or for `double`. The number is its bit in a set.
#[derive(Clone, Copy)]
pub(crate) struct Scalar(usize);

const _: () = assert!(2 * FUNCTIONS.len() <= u64::BITS as usize);

impl Scalar {
    fn each_in(set: u64) -> impl Iterator<Item = Self> {
        (0..2 * FUNCTIONS.len()).filter(move |bit| set >> bit & 1 == 1).map(Self)
    }

    /// Those members of `set` that pass a test.
    fn filter(set: u64, mut test: impl FnMut(Self) -> bool) -> u64 {
        Self::each_in(set).filter(|&scalar| test(scalar)).map(|Self(bit)| 1 << bit).sum()
    }

    fn stem(self) -> &'static str {
        FUNCTIONS[self.0 / 2]
    }

    pub fn is_double(self) -> bool {
        self.0 % 2 == 1
    }

    pub fn name(self) -> String {
        [self.stem(), if self.is_double() { "" } else { "f" }].concat()
    }

    pub fn arguments(self) -> u32 {
        if matches!(self.stem(), "atan2" | "hypot" | "pow") { 2 } else { 1 }
    }
}

#[derive(Clone, Copy)]
enum Naming {
    /// SLEEF's own, with its name for the instruction set: `Sleef_expf8_u10avx2`.
    Sleef(&'static str),
    /// The vector function ABI's, with its letter for the instruction set: `_ZGVdN8v_expf`. These are in
    /// glibc's libmvec, and in SLEEF's `libsleefgnuabi`.
    Gnu(char),
    /// Those of Apple's libm: `_simd_exp_f4`.
    Apple,
}

/// One library's routines for one instruction set.
pub(crate) struct Family {
    arch: Arch,
    naming: Naming,
    bits: u32,
    pub features: &'static str,
}

const fn x86(naming: Naming, bits: u32, features: &'static str) -> Family {
    Family { arch: Arch::X86_64, naming, bits, features }
}

const fn arm(naming: Naming, features: &'static str) -> Family {
    Family { arch: Arch::AArch64, naming, bits: 128, features }
}

/// The best come first. SLEEF is only there if someone has loaded it, so it is taken as a choice.
const FAMILIES: [Family; 18] = [
    x86(Naming::Sleef("avx512f"), 512, "+avx512f"),
    x86(Naming::Sleef("avx2"), 256, "+avx2,+fma"),
    x86(Naming::Sleef("avx"), 256, "+avx"),
    x86(Naming::Sleef("avx2128"), 128, "+avx2,+fma"),
    x86(Naming::Sleef("sse4"), 128, "+sse4.1"),
    x86(Naming::Sleef("sse2"), 128, "+sse2"),
    x86(Naming::Gnu('e'), 512, "+avx512f"),
    x86(Naming::Gnu('d'), 256, "+avx2,+fma"),
    x86(Naming::Gnu('c'), 256, "+avx"),
    x86(Naming::Gnu('b'), 128, "+sse2"),
    x86(Naming::Apple, 512, "+avx512f"),
    x86(Naming::Apple, 256, "+avx2,+fma"),
    x86(Naming::Apple, 128, "+sse2"),
    arm(Naming::Sleef("sve"), "+sve"),
    arm(Naming::Sleef("advsimd"), "+neon"),
    arm(Naming::Gnu('s'), "+sve"),
    arm(Naming::Gnu('n'), "+neon"),
    arm(Naming::Apple, "+neon"),
];

impl Family {
    pub fn is_scalable(&self) -> bool {
        self.features == "+sve"
    }

    /// For a scalable vector, this is the least number.
    pub fn lanes(&self, scalar: Scalar) -> u32 {
        self.bits / if scalar.is_double() { 64 } else { 32 }
    }

    pub fn symbol(&self, scalar: Scalar) -> String {
        let (stem, letter) = (scalar.stem(), if scalar.is_double() { 'd' } else { 'f' });
        let (mask, lanes) =
            if self.is_scalable() { ('M', "x".into()) } else { ('N', self.lanes(scalar).to_string()) };
        match self.naming {
            Naming::Sleef(isa) => {
                // The error's bound, in tenths of the last place. This is the tightest that each has.
                let bound = match stem {
                    "erfc" => "15",
                    "hypot" => "05",
                    _ => "10",
                };
                format!("Sleef_{stem}{letter}{lanes}_u{bound}{isa}")
            }
            Naming::Gnu(isa) => {
                format!("_ZGV{isa}{mask}{lanes}{}_{}", "v".repeat(scalar.arguments() as usize), scalar.name())
            }
            Naming::Apple => format!("_simd_{stem}_{letter}{lanes}"),
        }
    }

    /// The functions that every system of a platform has routines for, if it has any.
    fn least_on(&self, os: Os) -> &'static str {
        match (os, self.naming, self.arch) {
            // These came with glibc 2.22 and 2.38.
            (Os::Linux, Naming::Gnu(_), Arch::X86_64) => "cos exp log pow sin",
            (Os::Linux, Naming::Gnu(_), Arch::AArch64) => "cos exp log sin",
            // These are the ones that clang relies on with `-fveclib=Darwin_libsystem_m`.
            (Os::Mac, Naming::Apple, _) if self.bits == 128 => {
                "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf exp pow sin sinh tan tanh"
            }
            _ => "",
        }
    }
}

/// The routines that code may call. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct VectorRoutines {
    /// Each family that has any, by its index in [`FAMILIES`] and in that order, with its set of functions.
    found: Vec<(usize, u64)>,
    /// The functions that the user has defined, so that no routine computes them.
    overridden: u64,
}

impl VectorRoutines {
    fn select(arch: Arch, mut test: impl FnMut(&Family, Scalar) -> bool) -> Self {
        let families = FAMILIES.iter().enumerate().filter(|(_, family)| family.arch == arch);
        let sets = families.map(|(index, family)| (index, Scalar::filter(!0, |scalar| test(family, scalar))));
        Self { found: sets.filter(|&(_, set)| set != 0).collect(), overridden: 0 }
    }

    /// The routines whose symbols exist.
    pub fn probe(arch: Arch, exists: impl Fn(&str) -> bool) -> Self {
        Self::select(arch, |family, scalar| exists(&family.symbol(scalar)))
    }

    /// The routines for a platform that cannot be probed.
    pub fn assume(Platform { arch, os }: Platform) -> Self {
        Self::select(arch, |family, scalar| family.least_on(os).split(' ').any(|name| name == scalar.stem()))
    }

    /// Adds what another probe has found, and what it has found to be overridden.
    pub fn merge(&mut self, other: &Self) {
        for &(index, set) in &other.found {
            match self.found.binary_search_by_key(&index, |&(index, _)| index) {
                Ok(at) => self.found[at].1 |= set,
                Err(at) => self.found.insert(at, (index, set)),
            }
        }
        self.overridden |= other.overridden;
    }

    /// Gives up the routines of each function, such as `expf`, that the user has defined. Returns whether
    /// there were any.
    pub fn exclude(&mut self, mut is_defined: impl FnMut(&str) -> bool) -> bool {
        let usable = self.found.iter().fold(0, |all, (_, set)| all | set) & !self.overridden;
        let defined = Scalar::filter(usable, |scalar| is_defined(&scalar.name()));
        self.overridden |= defined;
        defined != 0
    }

    /// Each routine, with the best first.
    pub fn iter(&self) -> impl Iterator<Item = (&'static Family, Scalar)> {
        self.found.iter().flat_map(|&(index, set)| {
            Scalar::each_in(set & !self.overridden).map(move |scalar| (&FAMILIES[index], scalar))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symbols(routines: &VectorRoutines) -> Vec<String> {
        routines.iter().map(|(family, scalar)| family.symbol(scalar)).collect()
    }

    #[test]
    fn only_symbols_that_exist_are_offered_and_the_best_come_first() {
        let x86 = ["Sleef_erfcd4_u15avx2", "_ZGVeN16vv_powf", "_ZGVbN2v_tanh", "_simd_exp_f4"];
        let arm = ["Sleef_hypotfx_u05sve", "Sleef_sind2_u10advsimd", "_ZGVsMxvv_atan2", "_ZGVnN4v_logf"];
        for (arch, expected) in [(Arch::X86_64, x86), (Arch::AArch64, arm)] {
            let mut routines = VectorRoutines::probe(arch, |symbol| expected[2..].contains(&symbol));
            routines.merge(&VectorRoutines::probe(arch, |symbol| expected[..3].contains(&symbol)));
            assert_eq!(symbols(&routines), expected);
        }
    }

    #[test]
    fn an_overridden_function_stays_so() {
        let probe = || VectorRoutines::probe(Arch::X86_64, |symbol| symbol.starts_with("_ZGVbN4v_exp1"));
        let mut routines = probe();
        assert!(!routines.exclude(|name| name == "exp10"));
        assert!(routines.exclude(|name| name == "exp10f"));
        routines.merge(&probe());
        assert!(!routines.exclude(|_| true) && symbols(&routines).is_empty());
    }
}
