//! The operations that IR is lowered to, and that each architecture encodes.
//!
//! They work on variables of 64 bits, of which any number exist. An integer that is narrower has anything at
//! all in its upper bits, so lowering extends it wherever those would matter.

use super::symbols::Symbol;
use crate::ffi::decoded::Order;

pub(super) type Variable = u32;
pub(super) type Label = u32;

/// A register by its number. Those for floating point start at 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Register(pub u8);

impl Register {
    pub const fn float(number: u8) -> Self {
        Self(32 + number)
    }

    pub fn is_float(self) -> bool {
        self.0 >= 32
    }

    /// Its number among the registers of its kind.
    pub fn number(self) -> u8 {
        self.0 & 31
    }

    pub fn mask(self) -> u64 {
        1 << self.0
    }
}

/// The parts of a stack frame that code has addresses in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Area {
    Local,
    /// The function's own arguments on the stack.
    Incoming,
    /// The arguments of its next call.
    Outgoing,
}

/// An operand. The offsets are added where it is used, which makes most address arithmetic free.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Variable(Variable, i32),
    /// An integer, or the bits of a floating-point number.
    Constant(i64),
    Frame(Area, i32),
    Symbol(Symbol, i32),
    Label(Label),
}

/// Shifts take their amount modulo the operation's width.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    /// The upper 64 bits of an unsigned product.
    MulHigh,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
}

impl Binary {
    pub fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::MulHigh | Self::And | Self::Or | Self::Xor)
    }
}

/// These work on all 64 bits. The counts give 64 for zero.
#[derive(Clone, Copy)]
pub(super) enum Unary {
    Extend { bits: u8, signed: bool },
    LeadingZeros,
    TrailingZeros,
    ByteSwap,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Float {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    /// The product of the first two operands plus the third, rounded once.
    Fma,
    /// From the other size.
    Resize,
    /// From an integer of 64 bits.
    FromInteger {
        signed: bool,
    },
    ToInteger {
        signed: bool,
        wide: bool,
    },
}

/// In the order of LLVM's predicates for integers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    Equal,
    Unequal,
    Above,
    AboveOrEqual,
    Below,
    BelowOrEqual,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
}

impl Relation {
    pub fn of_predicate(predicate: u8) -> Self {
        use Relation::*;
        [Equal, Unequal, Above, AboveOrEqual, Below, BelowOrEqual, Greater, GreaterOrEqual, Less, LessOrEqual]
            [usize::from(predicate - 32)]
    }

    pub fn is_signed(self) -> bool {
        self as u8 >= Self::Greater as u8
    }

    pub fn unsigned(self) -> Self {
        if self.is_signed() { Self::of_predicate(32 + self as u8 - 4) } else { self }
    }

    fn inverse(self) -> Self {
        Self::of_predicate(32 + [1, 0, 5, 4, 3, 2, 9, 8, 7, 6][self as usize])
    }
}

/// LLVM's predicates for floating point. Each bit allows one outcome.
pub(super) mod outcome {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

/// A question about two operands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Condition {
    Integer {
        relation: Relation,
        wide: bool,
    },
    /// `outcomes` is neither none nor all of them.
    Float {
        outcomes: u8,
        double: bool,
    },
    /// Whether the lowest bit of the first operand is this.
    LowestBit(bool),
}

impl Condition {
    pub fn inverse(self) -> Self {
        match self {
            Self::Integer { relation, wide } => Self::Integer { relation: relation.inverse(), wide },
            Self::Float { outcomes, double } => Self::Float { outcomes: outcomes ^ 15, double },
            Self::LowestBit(bit) => Self::LowestBit(!bit),
        }
    }
}

/// These are sequentially consistent, take an address first, and give the old value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Atomic {
    Swap,
    Add,
    /// Takes the expected value, zero-extended, and the new one.
    CompareExchange,
}

/// Where a `Label` begins, nothing is known of what the registers hold. `registers` is where an operation's
/// list starts in [`Function::registers`]; it has one for each operand.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Label(Label),
    Jump(Label),
    /// Falls through if the condition is false.
    Branch(Condition, Label),
    /// Jumps to the entry of a range of [`Function::targets`] that its operand selects.
    Table {
        first: u32,
        count: u32,
    },
    JumpTo,
    /// Copies bits, also between the two kinds of variable.
    Copy,
    /// The operation is on 64 bits if the flag is set, and else on 32.
    Binary(Binary, bool),
    Unary(Unary),
    /// The flag says that the floating-point side is `double`.
    Float(Float, bool),
    Set(Condition),
    /// After the condition's operands come the integers for true and for false.
    Select(Condition),
    /// Zero-extends so many bytes.
    Load(u8, Order),
    /// Takes the address, and then the value.
    Store(u8, Order),
    Atomic(Atomic, u8),
    Fence {
        sequential: bool,
    },
    /// Stores all of an argument register. Only the start of a function has these.
    Save(Register),
    /// Its operands are variables that it defines, from where an entry, a call or an exception has left them.
    Receive {
        registers: u32,
    },
    /// With no callee, the last operand is its address. `site` is an index into [`Function::sites`].
    Call {
        callee: Option<Symbol>,
        registers: u32,
        site: Option<u32>,
    },
    TailCall {
        callee: Option<Symbol>,
        registers: u32,
    },
    Return {
        registers: u32,
    },
    /// Takes a multiple of 16 bytes from the stack.
    Allocate,
    ReadStackPointer,
    WriteStackPointer,
    Trap,
}

pub(super) struct Op {
    pub kind: Kind,
    pub result: Option<Variable>,
    first: u32,
    count: u32,
}

#[derive(Clone, Copy)]
pub(super) struct VariableType {
    pub is_float: bool,
    /// All bits from this one up are known to be 0.
    pub width: u8,
}

#[derive(Clone, Copy, Default)]
pub(super) struct LabelPlace {
    pub is_placed: bool,
    /// The last operation that jumps back here, or 0.
    pub loop_end: u32,
}

/// What a call does if its callee throws.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub pad: Label,
    /// As Itanium's table of call sites has it.
    pub action: u32,
}

/// A function's operations, in the order of its code. One is reused for all functions.
#[derive(Default)]
pub(super) struct Function {
    pub ops: Vec<Op>,
    operands: Vec<Value>,
    pub registers: Vec<Register>,
    pub targets: Vec<Label>,
    pub variables: Vec<VariableType>,
    /// The first are the IR's blocks.
    pub labels: Vec<LabelPlace>,
    pub sites: Vec<Site>,
    /// Itanium's table of actions, and the types that it refers to. `None` catches all.
    pub actions: Vec<u8>,
    pub caught_types: Vec<Option<Symbol>>,
    pub local_size: u32,
    pub outgoing_size: u32,
    /// Whether the stack pointer changes after the prologue.
    pub moves_stack: bool,
    /// Whether a call may return twice, so that every variable needs a place of its own in memory.
    pub calls_setjmp: bool,
}

impl Function {
    pub fn reset(&mut self, blocks: usize, calls_setjmp: bool) {
        self.ops.clear();
        self.operands.clear();
        self.registers.clear();
        self.targets.clear();
        self.variables.clear();
        self.labels.clear();
        self.labels.resize(blocks, LabelPlace::default());
        self.sites.clear();
        self.actions.clear();
        self.caught_types.clear();
        (self.local_size, self.outgoing_size, self.moves_stack, self.calls_setjmp) =
            (0, 0, false, calls_setjmp);
    }

    pub fn operands(&self, op: &Op) -> &[Value] {
        &self.operands[op.first as usize..][..op.count as usize]
    }

    pub fn variable(&mut self, is_float: bool) -> Variable {
        self.variables.push(VariableType { is_float, width: 64 });
        self.variables.len() as u32 - 1
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(LabelPlace::default());
        self.labels.len() as u32 - 1
    }

    #[inline]
    pub fn push(&mut self, kind: Kind, result: Option<Variable>, operands: &[Value]) {
        match kind {
            Kind::Label(label) => {
                self.fall_into(label);
                self.labels[label as usize].is_placed = true;
            }
            Kind::Jump(label) | Kind::Branch(_, label) if self.labels[label as usize].is_placed => {
                self.labels[label as usize].loop_end = self.ops.len() as u32;
            }
            _ => {}
        }
        self.ops.push(Op { kind, result, first: self.operands.len() as u32, count: operands.len() as u32 });
        self.operands.extend_from_slice(operands);
    }

    /// Makes one branch of a branch to `next` over a jump. clang's loops have one on their way into the body.
    fn fall_into(&mut self, next: Label) {
        if let [.., branch, Op { kind: Kind::Jump(other), .. }] = &mut self.ops[..]
            && let Kind::Branch(condition, taken) = branch.kind
            && taken == next
            && !self.labels[*other as usize].is_placed
        {
            branch.kind = Kind::Branch(condition.inverse(), *other);
            self.ops.pop();
        }
    }
}
