//! Checks a function's signature, attributes and instructions.

use super::{Checker, Verdict, constraints, conventions, exceptions, metadata, require, text};
use crate::base::platform::{Arch, Os};
use crate::ffi::values::{
    AttributeIndex, AttributeKind, Call, Function, Instruction, Opcode, Type, TypeKind,
};
use crate::read::limits;

impl<'m> Checker<'m> {
    /// Of the function's instructions, only those that the [survey](crate::ffi::survey) lists can be at fault.
    pub(super) fn function(&mut self, function: Function<'m>, unusual: &[Instruction<'m>]) -> Verdict {
        let signature = function.value_type().parts();
        signature.iter().try_for_each(|&ty| self.value_type(ty))?;
        conventions::check(
            self.platform.arch,
            function.calling_convention(),
            signature[1..].iter().copied(),
        )?;
        (0..signature.len() as u32 - 1)
            .filter_map(|index| function.by_value(index))
            .try_for_each(|ty| self.by_value(function.calling_convention(), ty))?;
        self.placement(*function)?;
        // A function's operands hold its prefix and prologue data.
        for data in function.operands() {
            limits::ALIGNMENT
                .check(self.size(data.ty())?)
                .map_err(|_| "its prefix or prologue is too large")?;
        }
        check_attributes(self.platform.os, function)?;
        check_collector(self.platform.os, function)?;
        exceptions::check_personality(self.platform.os, function)?;
        unusual.iter().try_for_each(|&instruction| self.instruction(function, instruction))
    }

    fn instruction(&mut self, function: Function<'m>, instruction: Instruction<'m>) -> Verdict {
        let ty = instruction.ty();
        self.value_type(ty)?;
        // Other operands are checked where they are defined.
        for constant in instruction.operands().filter(|operand| operand.is_constant()) {
            self.value_type(constant.ty())?;
            self.constant(constant, false)?;
        }
        self.loop_hints.of(instruction).map_or(Ok(()), metadata::check_loop)?;
        let first = || instruction.operands().next().unwrap_or(*instruction);
        let size = instruction.memory_type().map_or(Ok(0), |ty| self.size(ty))?;
        match instruction.opcode() {
            Opcode::Mul | Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => {
                limits::PRODUCT.check(ty.scalar().integer_width().into())
            }
            Opcode::FPToSI | Opcode::FPToUI => limits::PRODUCT.check(ty.scalar().integer_width().into()),
            Opcode::SIToFP | Opcode::UIToFP => {
                limits::PRODUCT.check(first().ty().scalar().integer_width().into())
            }
            Opcode::Alloca => {
                limits::ALIGNMENT.check(instruction.alignment())?;
                limits::SLOT.check(size.saturating_mul(first().as_integer().unwrap_or(1)))
            }
            opcode @ (Opcode::Load | Opcode::Store) => {
                let ty = if opcode == Opcode::Load { ty } else { first().ty() };
                require(ty.kind() != TypeKind::X86Amx, || "`x86_amx` cannot be in memory".into())?;
                let is_too_wide = ty.kind() == TypeKind::ScalableVector || ty.is_vector() && ty.bits() > 128;
                let is_packed = ty.is_vector() && (2..8).contains(&ty.scalar().integer_width());
                require(!((is_too_wide || is_packed) && instruction.is_atomic()), || {
                    format!("`{}` cannot be atomic", ty.print())
                })
            }
            Opcode::BitCast => {
                require(first().ty().kind() != TypeKind::X86Amx || !first().is_bitcast(), || {
                    "only an intrinsic can take an `x86_amx` that was made by a `bitcast`".into()
                })
            }
            Opcode::VAArg => require(!ty.is_aggregate() && ty.kind() != TypeKind::X86Amx, || {
                "`va_arg` cannot take a struct, an array or a tile".into()
            }),

            Opcode::LandingPad
            | Opcode::Resume
            | Opcode::CatchSwitch
            | Opcode::CatchPad
            | Opcode::CleanupPad => exceptions::check_pad(self.platform.os, function, instruction),
            _ => instruction.as_call().map_or(Ok(()), |call| self.call(function, call)),
        }
    }

    fn by_value(&mut self, convention: u32, ty: Type<'m>) -> Verdict {
        require(convention != conventions::GHC || self.platform.arch == Arch::X86_64, || {
            "the calling convention `ghccc` passes nothing on the stack".into()
        })?;
        let size = self.size(ty)?;
        // x86-64 has an instruction that copies any length.
        if self.platform.arch == Arch::X86_64 { limits::SLOT } else { limits::INLINE_COPY }.check(size)
    }

    fn call(&mut self, caller: Function<'m>, call: Call<'m>) -> Verdict {
        let (arch, callee, convention) = (self.platform.arch, call.callee(), call.calling_convention());
        conventions::check(arch, convention, call.arguments().map(|argument| argument.ty()))?;
        if let Some(intrinsic) = callee.as_function().filter(|callee| callee.name().starts_with(b"llvm.")) {
            return self
                .intrinsic(caller, call, intrinsic)
                .map_err(|reason| format!("`{}`: {reason}", text(callee.name())));
        }
        require(convention != conventions::ANY_REGISTER, || {
            "the calling convention `anyregcc` is only for patchpoints".into()
        })?;
        let is_tile = |kind| kind == TypeKind::X86Amx;
        require(!call.arguments().any(|argument| is_tile(argument.ty().kind())), || {
            "only an intrinsic can take `x86_amx`".into()
        })?;
        let mut copies = (0..).zip(call.arguments()).filter_map(|(index, _)| call.by_value(index)).peekable();
        let has_copies = copies.peek().is_some();
        copies.try_for_each(|ty| self.by_value(convention, ty))?;
        let is_windows = self.platform.os == Os::Windows;
        require(!(is_windows && call.is_must_tail_call() && has_copies), || {
            "on Windows, a `musttail` call cannot pass `byval`".into()
        })?;
        if callee.is_inline_assembly() {
            constraints::check(arch, call)?;
            self.assembly.spend(callee.assembly())?;
        }
        Ok(())
    }
}

fn check_attributes(os: Os, function: Function<'_>) -> Verdict {
    let is_traced = || {
        ["function-instrument", "xray-instruction-threshold"]
            .iter()
            .any(|key| function.attribute(key).is_some())
    };
    require(os != Os::Windows || !is_traced(), || "XRay does not support Windows".into())?;
    let number = |key| function.attribute(key).and_then(|value| text(value).parse::<u64>().ok());
    for key in ["patchable-function-entry", "patchable-function-prefix"] {
        limits::PADDING.check(number(key).unwrap_or(0))?;
    }
    require(number("stack-probe-size").is_none_or(|size| (16..=u32::MAX.into()).contains(&size)), || {
        "\"stack-probe-size\" must be at least 16, and below 4 GiB".into()
    })?;
    if let Some(registers) = function.attribute("zero-call-used-regs").map(text) {
        let subset = registers.strip_prefix("used").or_else(|| registers.strip_prefix("all"));
        require(registers == "skip" || matches!(subset, Some("" | "-gpr" | "-arg" | "-gpr-arg")), || {
            format!("\"zero-call-used-regs\" cannot be `{registers}`")
        })?;
    }
    require(!function.has_attribute(AttributeIndex::Function, AttributeKind::named(c"safestack")), || {
        "`safestack` needs a runtime and native thread-locals, which JIT'd code does not have".into()
    })
}

fn check_collector(os: Os, function: Function<'_>) -> Verdict {
    match function.collector() {
        b"erlang" if os != Os::Linux => Err("the garbage collector `erlang` needs ELF".into()),
        b"" | b"coreclr" | b"erlang" | b"ocaml" | b"shadow-stack" | b"statepoint-example" => Ok(()),
        other => Err(format!("LLVM has no garbage collector `{}`", text(other))),
    }
}
