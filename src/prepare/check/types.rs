//! Types that are too large, or that belong to another target.

use super::{Checker, Verdict, require};
use crate::base::platform::{Arch, Os};
use crate::ffi::values::{Type, TypeKind, Value};
use crate::read::limits;

/// The size of a type. Its counts saturate, where LLVM's would wrap around.
#[derive(Clone, Copy)]
pub(super) struct Shape<'m> {
    /// The size in bytes, without padding.
    bytes: u64,
    /// How many values the code generator splits it into.
    members: u64,
    /// A part that may be described in memory, but that no instruction can take.
    unusable: Option<Type<'m>>,
}

impl<'m> Checker<'m> {
    /// Checks that the target supports a type that is not an aggregate.
    fn usable(&self, ty: Type<'m>) -> Verdict {
        let arch = self.platform.arch;
        let is_native = match ty.kind() {
            TypeKind::Integer => return limits::INTEGER.check(ty.integer_width().into()),
            TypeKind::Vector | TypeKind::ScalableVector => {
                require(ty.kind() == TypeKind::Vector || arch == Arch::AArch64, || {
                    format!("x86-64 has no scalable vectors, such as `{}`", ty.print())
                })?;
                limits::LANES.check(ty.length())?;
                limits::VECTOR.check(ty.length() * u64::from(ty.scalar().integer_width()) / 8)?;
                return self.usable(ty.scalar());
            }
            TypeKind::X86Fp80 | TypeKind::X86Amx => arch == Arch::X86_64,
            TypeKind::PpcFp128 => false,
            TypeKind::TargetExtension => {
                arch == Arch::AArch64 && ty.print() == r#"target("aarch64.svcount")"#
            }
            _ => true,
        };
        require(is_native, || format!("the type `{}` belongs to another target", ty.print()))
    }

    fn shape(&mut self, ty: Type<'m>) -> Shape<'m> {
        if !ty.is_aggregate() {
            let element = ty.scalar();
            let bits = match element.kind() {
                TypeKind::Integer => element.integer_width().into(),
                _ if element.is_float() || element.is_pointer() => 8 * self.module.size_of(element),
                _ => 0,
            };
            let bytes = (bits * ty.length()).div_ceil(8);
            return Shape {
                bytes,
                members: bytes.div_ceil(64).max(1),
                unusable: self.usable(ty).err().map(|_| ty),
            };
        }
        if let Some(&shape) = self.types.get(&ty) {
            return shape;
        }
        let mut shape = Shape { bytes: 0, members: 0, unusable: None };
        for part in ty.parts() {
            let part = self.shape(part);
            shape.bytes = shape.bytes.saturating_add(part.bytes.saturating_mul(ty.length()));
            shape.members = shape.members.saturating_add(part.members.saturating_mul(ty.length()));
            shape.unusable = shape.unusable.or(part.unusable);
        }
        // LLVM visits empty members too.
        shape.members = shape.members.max(1);
        self.types.insert(ty, shape);
        shape
    }

    /// Checks the type of an operand, a result or a parameter.
    pub(super) fn value_type(&mut self, ty: Type<'m>) -> Verdict {
        if !ty.is_aggregate() {
            return self.usable(ty);
        }
        let shape = self.shape(ty);
        shape.unusable.map_or(Ok(()), |part| self.usable(part))?;
        limits::MEMBERS
            .check(shape.members)
            .map_err(|reason| reason + "\nhelp: keep it in memory, and use llvm.memcpy and llvm.memset")
    }

    /// The bytes that a type takes in memory, or the least that it does if it is scalable.
    pub(super) fn size(&mut self, ty: Type<'m>) -> Verdict<u64> {
        let Shape { bytes, unusable, .. } = self.shape(ty);
        let has_no_layout =
            |part: &Type<'_>| matches!(part.kind(), TypeKind::ScalableVector | TypeKind::TargetExtension);
        unusable.filter(has_no_layout).map_or(Ok(()), |part| self.usable(part))?;
        // LLVM's own size includes padding, and cannot overflow for a type that is this small without it.
        let is_exact = (1..1 << 32).contains(&bytes) && ty.is_sized() && !self.is_scalable(ty);
        Ok(if is_exact { self.module.size_of(ty) } else { bytes })
    }

    fn is_scalable(&self, ty: Type<'m>) -> bool {
        self.platform.arch == Arch::AArch64 && ty.is_scalable()
    }

    /// Looks into a constant for expressions that compute with types which cannot be used.
    pub(super) fn constant(&mut self, constant: Value<'m>, is_data: bool) -> Verdict {
        let is_leaf = constant.as_global().is_some() || constant.operands().next().is_none();
        if is_leaf || !is_data && !self.constants.insert(constant) {
            return Ok(());
        }
        require(self.platform.os == Os::Linux || !constant.is_local_equivalent() || !is_data, || {
            "`dso_local_equivalent` in data needs ELF".into()
        })?;
        if constant.is_expression() {
            let negates =
                constant.is_subtraction() && constant.operands().next().and_then(Value::as_integer).is_some();
            require(!(is_data && negates), || "no relocation can subtract an address from a number".into())?;
            self.value_type(constant.ty())?;
            require(!is_data || !constant.ty().is_vector() || constant.operands().count() == 1, || {
                "no relocation can express an expression over vectors".into()
            })?;
        }
        constant.operands().try_for_each(|operand| self.constant(operand, is_data))
    }
}
