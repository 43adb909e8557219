//! Intrinsics that cannot be lowered here, or not with the types or constants that they are given.
//! The verifier lets many through, since their declarations can only say "any vector".

use super::{Checker, Verdict, conventions, require, text};
use crate::base::platform::Arch;
use crate::ffi::metadata::Metadata;
use crate::ffi::values::{Call, Function, Type, TypeKind};
use crate::read::limits;

/// The families of other architectures.
const FOREIGN: &str = "amdgcn arm bpf dx hexagon loongarch mips nvvm ppc r600 riscv s390 spv ve wasm xcore";
/// Intrinsics that LLVM only creates for its own use, or only lowers for other targets.
const UNSUPPORTED: &str = "alloc.token.id call.preallocated coro.subfn eh.sjlj.setup experimental.vp.strided \
    icall.branch.funnel vp.load.ff xray";

const ON_INTEGERS: &str = "abs add and ashr bitreverse bswap ctlz ctpop cttz fshl fshr lshr mul or sadd sdiv shl smax \
    smin srem ssub sub uadd udiv umax umin urem usub xor";
const ON_FLOATS: &str = "ceil copysign fabs fadd fcmp fdiv floor fma fmax fmaximum fmin fminimum fmul fmuladd fneg frem \
    fsub is llrint lrint maximum maxnum minimum minnum nearbyint rint round roundeven roundtozero sqrt";
/// Intrinsics that work element by element, so their operands and result must have the same length.
const ELEMENTWISE: &str = "fptosi.sat fptoui.sat frexp ldexp lrint llrint lround llround fptrunc.round \
    experimental.constrained.ldexp";
/// Intrinsics whose vectors LLVM cannot widen to a whole register.
const UNPADDED: &str = "vp.ceil vp.copysign vp.floor vp.maximum vp.minimum vp.nearbyint vp.rint vp.round vp.roundeven \
    vp.roundtozero";
/// Intrinsics that take and return only scalars.
const SCALAR: &str = "convert.from.fp16 convert.to.fp16 experimental.get.vector.length get.fpenv get.fpmode \
    load.relative set.fpenv set.fpmode vscale";

/// Whether `name` is one of the `families`, or a member of one.
fn among(name: &str, families: &str) -> bool {
    families
        .split(' ')
        .any(|family| name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

impl<'m> Checker<'m> {
    pub(super) fn intrinsic(
        &mut self,
        caller: Function<'m>,
        call: Call<'m>,
        intrinsic: Function<'m>,
    ) -> Verdict {
        let name = text(&intrinsic.name()["llvm.".len()..]);
        if self.intrinsics.insert(**intrinsic) {
            require(intrinsic.is_intrinsic(), || "this LLVM has no such intrinsic".into())?;
            self.availability(&name)?;
            check_types(&name, &intrinsic.value_type().parts())?;
        }
        check_use(&name, caller, call)
    }

    fn availability(&self, name: &str) -> Verdict {
        let foreign = match self.platform.arch {
            Arch::X86_64 => "aarch64 ptrauth sponentry x86.seh",
            Arch::AArch64 => "x86 stackguard",
        };
        require(!among(name, FOREIGN) && !among(name, foreign), || "it belongs to another target".into())?;
        require(!among(name, UNSUPPORTED), || "LLVM cannot lower it for this target".into())
    }
}

/// Checks the types at which an intrinsic is declared. `signature` starts with the result.
fn check_types(name: &str, signature: &[Type<'_>]) -> Verdict {
    let is_integer = |ty: Type<'_>| ty.scalar().integer_width() != 0;
    let is_scalar_integer = |ty: Type<'_>| ty.integer_width() != 0;
    let (result, parameters) = (signature[0], &signature[1..]);
    let first = parameters.first().copied().unwrap_or(result);
    let last = parameters.last().copied().unwrap_or(result);
    let same_length = |a: Type<'_>, b: Type<'_>| (a.is_vector(), a.length()) == (b.is_vector(), b.length());

    let mut families = ["vp.reduce.", "vp.", "vector.reduce.", "vector.partial.reduce."].into_iter();
    let is_well_typed = match families.find_map(|family| name.strip_prefix(family)) {
        _ if name.starts_with("vector.partial.")
            && (result.scalar().is_float() != last.scalar().is_float() || !result.is_vector()) =>
        {
            false
        }
        _ if among(name, "experimental.cttz.elts vp.cttz.elts") => {
            result.integer_width() > 1 && is_integer(first)
        }
        _ if among(name, UNPADDED) => first.scalar().is_float() && first.length().is_power_of_two(),
        _ if among(name, "experimental.vp.splice") => !result.scalar().is_pointer(),
        _ if among(name, "experimental.constrained.fcmps") => first.scalar().kind() != TypeKind::BFloat,
        _ if among(name, "x86.cast.tile.to.vector x86.cast.vector.to.tile") => {
            signature.iter().any(|ty| ty.is_vector() && ty.bits() > 128)
        }
        _ if name.starts_with("aarch64.sve.while") && !name.contains("wr") && !name.contains("rw") => {
            is_scalar_integer(first)
        }
        Some(operation) if among(operation, ON_INTEGERS) => is_integer(first),
        Some(operation) if among(operation, ON_FLOATS) => first.scalar().is_float(),
        _ if among(name, "frexp") => result.parts().into_iter().all(|part| same_length(part, first)),
        _ if among(name, ELEMENTWISE) => {
            let mut values = parameters.iter().filter(|ty| ty.kind() != TypeKind::Metadata);
            values.all(|&ty| same_length(ty, result))
        }
        _ if among(name, SCALAR) => !signature.iter().any(|ty| ty.is_vector()),
        _ if among(name, "powi") => is_scalar_integer(last),
        _ if among(name, "get.active.lane.mask") => is_scalar_integer(first),
        _ if among(name, "loop.dependence") => result.scalar().integer_width() == 1,
        _ if among(name, "memcpy memmove memset experimental.memset.pattern") => !parameters[2].is_vector(),
        _ if among(name, "experimental.patchpoint") => {
            matches!(result.kind(), TypeKind::Void | TypeKind::Float | TypeKind::Double)
                || result.is_pointer()
                || (1..=64).contains(&result.integer_width())
        }
        _ => true,
    };
    require(is_well_typed, || "it is not defined for these types".into())?;
    if among(name, "smul umul sdiv udiv vector.reduce.mul vp.mul vp.sdiv vp.udiv vp.srem vp.urem clmul") {
        limits::PRODUCT.check(first.scalar().integer_width().into())?;
    }
    Ok(())
}

fn check_use(name: &str, caller: Function<'_>, call: Call<'_>) -> Verdict {
    let constant =
        |index| call.arguments().nth(index).and_then(|argument| argument.as_integer()).unwrap_or(0);
    match name.split('.').next().unwrap_or_default() {
        "memcpy" | "memset" if among(name, "memcpy.inline memset.inline") => {
            limits::INLINE_COPY.check(constant(2))
        }
        "frameaddress" | "returnaddress" => limits::FRAMES.check(constant(0)),
        "read_register" | "read_volatile_register" | "write_register" => {
            let register = call.arguments().next().map(|argument| Metadata::of(argument).operands());
            require(matches!(register.as_deref(), Some([Metadata::Text(_)])), || {
                "it takes a register's name, such as `metadata !{!\"sp\"}`".into()
            })
        }
        "coro" if among(name, "coro.suspend coro.end coro.alloca") => {
            require(is_coroutine(caller), || "it is outside a coroutine".into())
        }
        "experimental" if among(name, "experimental.stackmap") => limits::PADDING.check(constant(1)),
        "experimental" if among(name, "experimental.patchpoint") => {
            limits::PADDING.check(constant(1))?;
            let target = call.arguments().nth(2).filter(|target| target.is_constant());
            // The longest call that LLVM writes there, on x86-64.
            let has_room = target.is_some_and(|target| target.is_null() || constant(1) >= 12);
            let has_arguments = constant(3) + 4 <= call.arguments().count() as u64;
            require(has_room && has_arguments, || {
                "it needs a constant target, room for the call, and as many arguments as it declares".into()
            })
        }
        _ => require(call.calling_convention() != conventions::ANY_REGISTER, || {
            "it cannot be `anyregcc`".into()
        }),
    }
}

fn is_coroutine(function: Function<'_>) -> bool {
    let instructions = function.blocks().flat_map(|block| block.instructions());
    instructions
        .filter_map(|instruction| instruction.as_call())
        .any(|call| call.callee().name().starts_with(b"llvm.coro.begin"))
}
