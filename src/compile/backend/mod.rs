//! Code generators: LLVM's, which takes any module, and one that may go before it and take what it can.

mod baseline;
mod llvm;

use std::ops::AddAssign;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

pub(super) use self::llvm::taints_machine;
use super::job::{Generator, Options};
use crate::ffi::context::Module;
use crate::ffi::decoded::Reason;
use crate::ffi::fatal::Failure;
use crate::ffi::machine::Machine;
use crate::target::Target;

/// Turns prepared and optimised IR into machine code. It may change the module as it goes. A worker
/// keeps one between modules, but no module's code may depend on the ones before it.
pub(super) trait CodeGenerator {
    /// A relocatable object in the target's format.
    fn object(&mut self, module: &mut Module<'_>, options: &Options) -> Result<Vec<u8>, Failure>;
    fn assembly(&mut self, module: &mut Module<'_>) -> Result<Vec<u8>, Failure>;
}

/// As a [`CodeGenerator`], but it only reads the module, which may be the user's own. It reports no errors:
/// what it does not know, it leaves.
pub(super) trait PartialGenerator {
    /// An error says why it leaves the whole module.
    fn object<'c>(
        &mut self,
        module: &Module<'c>,
        readiness: Readiness,
        target: &Target,
        options: &Options,
    ) -> Result<Partial<'c>, Reason>;
}

/// How far a module has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Readiness {
    Verified,
    /// It has been prepared, and has had its passes.
    Optimized,
}

pub(super) struct Partial<'c> {
    pub object: Vec<u8>,
    /// A copy of what was left, which is to be linked with the object. It is in the module's context.
    pub remainder: Option<Module<'c>>,
    pub coverage: Coverage,
}

/// How many functions a [`PartialGenerator`] has compiled, and how many it has left for each [`Reason`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub compiled: u32,
    pub left: [u32; Reason::NAMES.len()],
}

impl Coverage {
    pub(super) fn leave(&mut self, reason: Reason, functions: u32) {
        self.left[reason as usize - 1] += functions;
    }

    pub fn reasons(self) -> impl Iterator<Item = (&'static str, usize)> {
        Reason::NAMES.into_iter().zip(self.left.map(|count| count as usize))
    }
}

impl AddAssign for Coverage {
    fn add_assign(&mut self, other: Self) {
        self.compiled += other.compiled;
        self.left.iter_mut().zip(other.left).for_each(|(sum, count)| *sum += count);
    }
}

pub(super) fn llvm(machine: &Rc<Machine>) -> Box<dyn CodeGenerator> {
    Box::new(llvm::LlvmGenerator::new(Rc::clone(machine)))
}

/// What goes before LLVM's generator, if anything does.
pub(super) fn partial(generator: Generator) -> Option<Box<dyn PartialGenerator>> {
    match generator {
        Generator::Llvm => None,
        Generator::Baseline => Some(Box::<baseline::BaselineGenerator>::default()),
    }
}
