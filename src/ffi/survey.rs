//! One walk over a module's instructions, which serves all that we check or ask of them.
//!
//! Most instructions are ordinary: every target compiles them, and no rule of ours is about them. The
//! survey lists the others. An instruction is ordinary if all of this holds:
//!
//! - It is a load, store, `getelementptr`, `alloca`, operator, cast, comparison, `select`, `phi`, branch,
//!   return or call.
//! - Its result and operands are pointers, `float`, `double`, or integers of up to 64 bits.
//! - No operand is a constant that is made of other constants, and it has no `!llvm.loop`.
//! - What it allocates or steps through is at most 2<sup>20</sup> such scalars. An `alloca` has no count,
//!   and an alignment of at most 4096.
//! - A call has the C or fast convention and no `byval`, and is of neither an intrinsic nor assembly.
//!
//! A new rule about an instruction that fits this must first narrow it, in `shim/ir/survey.cpp`.

use super::context::Module;
use super::llvm::prelude::{LLVMModuleRef, LLVMValueRef};
use super::values::{Function, Instruction, TypeKind, Value};

unsafe extern "C" {
    fn orcjit_shim_survey(
        module: LLVMModuleRef,
        discard_tbaa: bool,
        found: *mut (),
        on_unusual: unsafe extern "C" fn(*mut (), LLVMValueRef, LLVMValueRef),
    );
}

/// Which rare kinds of code a module may have. Where one is absent, no walk need look for it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Contents {
    pub has_inline_assembly: bool,
    /// Whether an instruction gives `bfloat`, or a vector of it.
    pub has_bfloat: bool,
}

/// The instructions of a module that are not ordinary.
#[derive(Default)]
pub(crate) struct Survey<'m> {
    unusual: Vec<Instruction<'m>>,
    /// The function of each.
    functions: Vec<LLVMValueRef>,
}

impl<'m> Survey<'m> {
    /// Each function of the surveyed module, with its unusual instructions in order.
    pub fn functions(
        &self,
        module: &'m Module<'_>,
    ) -> impl Iterator<Item = (Function<'m>, &[Instruction<'m>])> {
        let mut start = 0;
        module.functions().map(move |function| {
            let count = self.functions[start..].iter().take_while(|&&raw| raw == function.raw()).count();
            start += count;
            (function, &self.unusual[start - count..start])
        })
    }
}

impl Module<'_> {
    pub fn survey(&self) -> Survey<'_> {
        unsafe extern "C" fn push(survey: *mut (), function: LLVMValueRef, instruction: LLVMValueRef) {
            // SAFETY: `survey` is the one below, which nothing else uses during the call.
            let survey = unsafe { &mut *survey.cast::<Survey<'_>>() };
            if let Some(instruction) = Value::new(instruction).and_then(Value::as_instruction) {
                survey.unusual.push(instruction);
                survey.functions.push(function);
            }
        }
        let mut survey = Survey::default();
        // SAFETY: the module is live and valid, and `push` is only called during this call.
        unsafe { orcjit_shim_survey(self.raw, self.context.discards_tbaa, (&raw mut survey).cast(), push) };
        let mut contents = Contents::default();
        for instruction in &survey.unusual {
            contents.has_inline_assembly |=
                instruction.as_call().is_some_and(|call| call.callee().is_inline_assembly());
            contents.has_bfloat |= instruction.ty().scalar().kind() == TypeKind::BFloat;
        }
        self.contents.set(Some(contents));
        survey
    }

    /// Runs `change`, which only moves, copies or deletes code, and so leaves the last survey's contents true.
    pub fn rearrange<R>(&mut self, change: impl FnOnce(&mut Self) -> R) -> R {
        let contents = self.contents.get();
        let result = change(self);
        self.contents.set(contents);
        result
    }

    /// This takes no walk if the module has been surveyed since passes last ran on it.
    pub fn contents(&self) -> Contents {
        if self.contents.get().is_none() {
            self.survey();
        }
        self.contents.get().unwrap_or_default()
    }
}
