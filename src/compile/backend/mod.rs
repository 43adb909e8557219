//! Code generators, behind one interface.

mod llvm;

use std::rc::Rc;

pub(super) use self::llvm::taints_machine;
use super::job::{Generator, Options};
use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::ffi::machine::Machine;

/// Turns prepared and optimised IR into machine code. It may change the module as it goes. A worker
/// keeps one between modules, but no module's code may depend on the ones before it.
pub(super) trait CodeGenerator {
    /// A relocatable object in the target's format.
    fn object(&mut self, module: &mut Module<'_>, options: &Options) -> Result<Vec<u8>, Failure>;
    fn assembly(&mut self, module: &mut Module<'_>) -> Result<Vec<u8>, Failure>;
}

pub(super) fn create(generator: Generator, machine: &Rc<Machine>) -> Box<dyn CodeGenerator> {
    match generator {
        Generator::Llvm => Box::new(llvm::LlvmGenerator::new(Rc::clone(machine))),
    }
}
