//! LLVM's own code generator.
//!
//! Building its pass pipeline takes longer than running it on a small module, so one is kept and
//! reused. LLVM does not expect that, so only modules that are known to leave no state behind get it.

use std::rc::Rc;

use super::CodeGenerator;
use crate::base::platform::Os;
use crate::compile::job::Options;
use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::ffi::machine::{Emitter, FileType, Machine};
use crate::ffi::metadata::Metadata;
use crate::target::Target;

pub(super) struct LlvmGenerator {
    machine: Rc<Machine>,
    kept: Option<Emitter>,
}

impl LlvmGenerator {
    pub fn new(machine: Rc<Machine>) -> Self {
        Self { machine, kept: None }
    }

    fn emitter(&self, file_type: FileType) -> Result<Emitter, Failure> {
        Emitter::new(Rc::clone(&self.machine), file_type).ok_or_else(|| Failure {
            reason: "this LLVM cannot write the target's objects".into(),
            function: None,
        })
    }

    fn emit_once(&self, module: &mut Module<'_>, file_type: FileType) -> Result<Vec<u8>, Failure> {
        self.machine.impose_data_layout(module);
        let code = self.emitter(file_type)?.emit_and_finish(module);
        module.context.take_error().map_or(Ok(code), Err)
    }
}

impl CodeGenerator for LlvmGenerator {
    fn object(&mut self, module: &mut Module<'_>, options: &Options) -> Result<Vec<u8>, Failure> {
        if options.debug_info || !is_plain(module) {
            return self.emit_once(module, FileType::Object);
        }
        let mut emitter = self.kept.take().map_or_else(|| self.emitter(FileType::Object), Ok)?;
        self.machine.impose_data_layout(module);
        let code = emitter.emit(module);
        // After an error the emitter's state may be unclean, so it is not kept.
        module.context.take_error().map_or(Ok(code), Err).inspect(|_| self.kept = Some(emitter))
    }

    fn assembly(&mut self, module: &mut Module<'_>) -> Result<Vec<u8>, Failure> {
        self.emit_once(module, FileType::Assembly)
    }
}

/// Whether generating code for the module has left state in the target machine itself.
///
/// For ELF, the machine keeps the addresses of the globals in `llvm.used` for good. It would mark any
/// later global that is allocated at one of them as retained.
pub(in crate::compile) fn taints_machine(module: &Module<'_>, target: &Target) -> bool {
    target.platform.os == Os::Linux && module.has_global(b"llvm.used")
}

/// Whether all of a module's flags are known to leave nothing in the code generator. Those for
/// AArch64's branch protection do: LLVM writes build attributes for them, keeps a pointer to that
/// section, and crashes on it in the next module.
fn has_only_plain_flags(module: &Module<'_>) -> bool {
    const PLAIN: [&[u8]; 10] = [
        b"Debug Info Version",
        b"Dwarf Version",
        b"MaxTLSAlign",
        b"PIC Level",
        b"PIE Level",
        b"RtLibUseGOT",
        b"SDK Version",
        b"frame-pointer",
        b"uwtable",
        b"wchar_size",
    ];
    let is_plain = |flag: Metadata<'_>| matches!(flag.operands()[..], [_, Metadata::Text(key), _] if PLAIN.contains(&key));
    module.named_metadata(c"llvm.module.flags").into_iter().all(is_plain)
}

/// Whether a module leaves nothing behind in the code generator. LLVM does not expect that to be
/// reused, and assembly, debug info, stack maps and exception tables all leave state in it.
fn is_plain(module: &Module<'_>) -> bool {
    !module.has_assembly()
        && !module.contents().has_inline_assembly
        && has_only_plain_flags(module)
        && module.functions().all(|function| {
            let has_stack_map = [&b"llvm.experimental.stackmap"[..], b"llvm.experimental.patchpoint"]
                .iter()
                .any(|name| function.name().starts_with(name));
            !function.has_personality() && !function.has_collector() && !has_stack_map
        })
}
