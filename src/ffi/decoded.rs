//! A module's globals and function bodies as flat arrays, for the baseline code generator.
//!
//! The types are mirrored in `shim/decode/decoder.h`. Every operand is one scalar of at most 64 bits: an
//! aggregate is the list of its scalars, and a wider integer is two, the low half first.
#![allow(dead_code, reason = "only the shim constructs most variants")]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::NonNull;

use super::bytes::Bytes;
use super::context::Module;
use super::llvm::prelude::LLVMModuleRef;
use super::reader::write_bitcode;

/// Why a function is left to LLVM. The shim gives those up to `Size`, and 0 for none.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    Type = 1,
    Instruction,
    Intrinsic,
    Assembly,
    Attribute,
    Convention,
    Constant,
    Exceptions,
    Size,
    DebugInfo,
    Module,
}

impl Reason {
    /// What users are told, in the order of the variants.
    pub const NAMES: [&str; 11] = [
        "type",
        "instruction",
        "intrinsic",
        "assembly",
        "attribute",
        "convention",
        "constant",
        "exceptions",
        "size",
        "debug_info",
        "module",
    ];
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GlobalKind {
    Function,
    Variable,
    Alias,
    Ifunc,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binding {
    Import,
    WeakImport,
    Local,
    Strong,
    Weak,
    Common,
    Appending,
}

#[repr(C)]
pub(crate) struct Global<'m> {
    name: Bytes<'m>,
    section: Bytes<'m>,
    /// Of a variable or an alias. It is `u64::MAX` if it is very large, or is not known.
    pub size: u64,
    pub alignment: u64,
    pub kind: GlobalKind,
    pub binding: Binding,
    pub is_hidden: bool,
    pub is_thread_local: bool,
    pub is_constant: bool,
    /// Whether it is an `alwaysinline` function that has a body and is used.
    pub must_be_inlined: bool,
    pub has_comdat: bool,
    /// Whether any copy of its COMDAT will do, and its linkage says that all copies mean the same.
    pub has_plain_comdat: bool,
}

impl<'m> Global<'m> {
    pub fn name(&self) -> &'m [u8] {
        self.name.get()
    }

    pub fn section(&self) -> &'m [u8] {
        self.section.get()
    }

    pub fn is_import(&self) -> bool {
        matches!(self.binding, Binding::Import | Binding::WeakImport)
    }
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OperandKind {
    /// A part of a parameter or of an instruction's result, by its number.
    Value,
    /// The bits of a number, in `integer`. Those above its width may be anything.
    Integer,
    /// The address of a global, plus `integer`.
    Global,
    /// The address of a [`Slot`].
    Slot,
    /// A block, or its address. In a `Switch`, `integer` is the case.
    Block,
}

/// The bits of [`Operand::flags`]. From `SIGN_EXTEND` on they are only on arguments, parameters and results.
pub(crate) mod flag {
    pub const FLOAT: u8 = 1;
    /// The next operand has the rest of this integer.
    pub const LOW_HALF: u8 = 2;
    pub const SIGN_EXTEND: u8 = 4;
    pub const ZERO_EXTEND: u8 = 8;
    /// The next operand has the size of the copy in its `integer`, and its alignment in its `index`.
    pub const BY_VALUE: u8 = 16;
    pub const STRUCT_RETURN: u8 = 32;
    /// An argument for a callee's `...`.
    pub const ANONYMOUS: u8 = 64;
    pub const STACK_ALIGNED: u8 = 128;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub kind: OperandKind,
    pub bits: u8,
    pub flags: u8,
    /// On the first element of an array that is passed, its length. Each field of a struct has 1.
    pub array_length: u8,
    pub index: u32,
    pub integer: i64,
}

impl Operand {
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

/// Unless it says otherwise, an instruction has the operands of LLVM's.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opcode {
    Add,
    Sub,
    Mul,
    UDiv,
    /// `flag` says that it is exact.
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    FNeg,
    /// `detail` is LLVM's predicate, and `flag` says that only the next instruction uses the result.
    ICmp,
    /// As `ICmp`.
    FCmp,
    Select,
    /// Each result is the operand at its position.
    Move,
    ZeroResize,
    SignResize,
    FloatResize,
    FPToUI,
    FPToSI,
    UIToFP,
    SIToFP,
    Reinterpret,
    /// A base, and pairs of an index and its stride. `integer` is added.
    Offset,
    /// An address, and if there are several results an offset for each. `detail` is an [`Order`].
    Load,
    /// `integer` parts to store, and then the operands of a `Load`.
    Store,
    /// One that is no slot. `integer` is the size of an element, and `detail` the logarithm of its alignment.
    Alloca,
    /// `flag` says that it is sequentially consistent.
    Fence,
    CompareExchange,
    /// `detail` is a [`Modification`].
    Modify,
    VAArg,
    /// The callee and the arguments. `detail` has the bits of [`call`].
    Call,
    /// The normal and the unwind block, and then as `Call`.
    Invoke,
    /// The arguments. `integer` is the index of the intrinsic among the globals.
    Intrinsic,
    /// Each clause is a global, 0 to catch all, or -1 for an empty filter. `flag` says that it is a cleanup.
    LandingPad,
    Resume,
    Return,
    Jump,
    /// The condition, and the blocks for true and for false.
    Branch,
    /// The value, the default block, and a block for each case.
    Switch,
    IndirectBranch,
    Unreachable,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Plain,
    AcquireRelease,
    Sequential,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Modification {
    Swap,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
}

pub(crate) mod call {
    pub const VARIADIC: u8 = 1;
    /// The call is marked `tail`, and its result is returned at once.
    pub const TAIL: u8 = 2;
    pub const MUST_TAIL: u8 = 4;
}

#[repr(C)]
pub(crate) struct Instruction {
    pub opcode: Opcode,
    pub detail: u8,
    results: u8,
    pub flag: bool,
    first: u32,
    count: u32,
    pub integer: i64,
}

impl Instruction {
    pub fn order(&self) -> Order {
        [Order::Plain, Order::AcquireRelease, Order::Sequential][self.detail as usize]
    }

    pub fn modification(&self) -> Modification {
        use Modification::*;
        [Swap, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin, FAdd, FSub][self.detail as usize]
    }
}

#[repr(C)]
pub(crate) struct Block {
    first: u32,
    end: u32,
    pub is_address_taken: bool,
    pub has_phis: bool,
}

/// The value that a part of a phi takes on an edge.
#[repr(C)]
pub(crate) struct Incoming {
    pub from: u32,
    pub to: u32,
    pub phi: Operand,
    pub value: Operand,
}

/// An `alloca` of constant size in the entry block.
#[repr(C)]
pub(crate) struct Slot {
    pub size: u64,
    pub alignment: u32,
    bits: u8,
    pub is_float: bool,
    /// Whether it is only loaded and stored, as one scalar. It then needs no address.
    pub is_scalar: bool,
}

#[repr(C)]
pub(crate) struct Slice<'a, T> {
    data: *const T,
    size: usize,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T> Slice<'a, T> {
    pub fn get(&self) -> &'a [T] {
        // SAFETY: only the shim makes these, from vectors that the decoder leaves alone for `'a`.
        if self.size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.size) } }
    }
}

impl<T> Deref for Slice<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        self.get()
    }
}

#[repr(C)]
pub(crate) struct Body<'a> {
    operands: Slice<'a, Operand>,
    /// The first is in no block. It is a `Return` with the function's result type, and the parameters follow
    /// its operands.
    instructions: Slice<'a, Instruction>,
    pub blocks: Slice<'a, Block>,
    pub incomings: Slice<'a, Incoming>,
    pub slots: Slice<'a, Slot>,
    cpu: Bytes<'a>,
    features: Bytes<'a>,
    parameters: u32,
    pub values: u32,
    personality: u32,
    pub is_variadic: bool,
    pub calls_setjmp: bool,
}

const NO_INDEX: u32 = u32::MAX;

impl<'a> Body<'a> {
    /// The results of an instruction, and its operands.
    pub fn parts(&self, instruction: &Instruction) -> (&'a [Operand], &'a [Operand]) {
        self.operands.get()[instruction.first as usize..][..instruction.count as usize]
            .split_at(instruction.results.into())
    }

    pub fn instructions(&self, block: u32) -> &'a [Instruction] {
        let Block { first, end, .. } = self.blocks[block as usize];
        &self.instructions.get()[first as usize..end as usize]
    }

    /// The types of the function's result, and its parameters.
    pub fn signature(&self) -> (&'a [Operand], &'a [Operand]) {
        let (results, rest) = self.operands.get().split_at(self.instructions[0].count as usize);
        (results, &rest[..self.parameters as usize])
    }

    /// The function's `"target-cpu"` and `"target-features"`.
    pub fn cpu(&self) -> [&'a [u8]; 2] {
        [self.cpu.get(), self.features.get()]
    }

    /// The index of the personality, if the function has a landing pad.
    pub fn personality(&self) -> Option<u32> {
        Some(self.personality).filter(|&index| index != NO_INDEX)
    }
}

/// An address within data: 8 bytes, or 4 that hold its distance from their own place.
#[repr(C)]
pub(crate) struct Reference {
    pub offset: u64,
    pub addend: i64,
    pub global: u32,
    block: u32,
    pub is_relative: bool,
}

impl Reference {
    /// The block of the function `global`, if this is a `blockaddress`.
    pub fn block(&self) -> Option<u32> {
        Some(self.block).filter(|&index| index != NO_INDEX)
    }
}

/// A variable's initializer, a function's prologue data, or the one address that an alias or an ifunc names.
#[repr(C)]
pub(crate) struct Content<'a> {
    /// Zeroes follow, up to the variable's size.
    pub data: Slice<'a, u8>,
    pub references: Slice<'a, Reference>,
}

const _: () = assert!(
    size_of::<Global>() == 56
        && size_of::<Operand>() == 16
        && size_of::<Instruction>() == 24
        && size_of::<Block>() == 12
        && size_of::<Incoming>() == 40
        && size_of::<Slot>() == 16
        && size_of::<Body>() == 128
        && size_of::<Reference>() == 32
        && size_of::<Content>() == 32
);

/// What the baseline code generator has done with a global. Mirrored in `shim/ir/excerpt.cpp`.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    /// It is defined in the generator's object, or nowhere in the module.
    Taken,
    Left,
    /// It is left to LLVM, and the generator's object refers to it.
    LeftAndUsed,
}

type Raw = NonNull<c_void>;

unsafe extern "C" {
    fn orcjit_shim_decoder_new(
        module: LLVMModuleRef,
        layout: Bytes<'_>,
        globals: *mut Slice<'_, Global<'_>>,
    ) -> Raw;
    fn orcjit_shim_decoder_free(decoder: Raw);
    fn orcjit_shim_decoder_find(decoder: Raw, name: Bytes<'_>) -> u32;
    fn orcjit_shim_decode_content(decoder: Raw, index: u32, out: *mut Content<'_>) -> bool;
    fn orcjit_shim_decode_body(decoder: Raw, index: u32, out: *mut Body<'_>) -> u8;
    fn orcjit_shim_remainder(
        module: LLVMModuleRef,
        fates: *const Fate,
        marker: Bytes<'_>,
        promoted: *mut bool,
    ) -> LLVMModuleRef;
}

/// The globals of a module, in the order of [`Module::globals`].
pub(crate) struct Globals<'m> {
    raw: Raw,
    list: Slice<'m, Global<'m>>,
    /// Whether a [`Decoder`] exists.
    is_decoding: std::cell::Cell<bool>,
}

impl<'m> Deref for Globals<'m> {
    type Target = [Global<'m>];
    fn deref(&self) -> &[Global<'m>] {
        &self.list
    }
}

impl<'m> Globals<'m> {
    /// `layout` is the target's, which LLVM has accepted.
    pub fn of(module: &'m Module<'_>, layout: &str) -> Self {
        let mut list = MaybeUninit::uninit();
        // SAFETY: the module is valid and outlives the decoder, which fills `list`.
        let (raw, list) = unsafe {
            (orcjit_shim_decoder_new(module.raw, Bytes::of(layout), list.as_mut_ptr()), list.assume_init())
        };
        Self { raw, list, is_decoding: false.into() }
    }

    pub fn find(&self, name: &[u8]) -> Option<u32> {
        // SAFETY: the decoder is live.
        Some(unsafe { orcjit_shim_decoder_find(self.raw, Bytes::of(name)) })
            .filter(|&index| index != NO_INDEX)
    }

    /// There can be only one, since its results are in buffers of the shim's.
    pub fn decoder(&self) -> Decoder<'_> {
        assert!(!self.is_decoding.replace(true), "a second decoder");
        Decoder(self)
    }
}

impl Drop for Globals<'_> {
    fn drop(&mut self) {
        // SAFETY: we own the decoder, and all that points into it borrows us.
        unsafe { orcjit_shim_decoder_free(self.raw) }
    }
}

pub(crate) struct Decoder<'g>(&'g Globals<'g>);

impl Decoder<'_> {
    /// `None` if the definition has a constant that is not known.
    pub fn content(&mut self, index: u32) -> Option<Content<'_>> {
        assert!(!self.0[index as usize].is_import());
        let mut content = MaybeUninit::uninit();
        // SAFETY: the global is a definition. The shim fills `content`, whose buffers only this decoder changes.
        unsafe {
            orcjit_shim_decode_content(self.0.raw, index, content.as_mut_ptr()).then(|| content.assume_init())
        }
    }

    pub fn body(&mut self, index: u32) -> Result<Body<'_>, Reason> {
        let global = &self.0[index as usize];
        assert!(global.kind == GlobalKind::Function && !global.is_import());
        let mut body = MaybeUninit::uninit();
        // SAFETY: the global is a function with a body. The shim returns a `Reason`, or else 0 after filling `body`,
        // whose buffers only this decoder changes.
        unsafe {
            match orcjit_shim_decode_body(self.0.raw, index, body.as_mut_ptr()) {
                0 => Ok(body.assume_init()),
                reason => Err(std::mem::transmute::<u8, Reason>(reason)),
            }
        }
    }
}

impl<'c> Module<'c> {
    /// A new module in the same context with the globals that were left, and for each global whether it is a
    /// local one that has been promoted. `None` if they cannot be in an object of their own.
    pub fn remainder(&self, fates: &[Fate], marker: &str) -> Option<(Self, Vec<bool>)> {
        assert_eq!(fates.len(), self.globals().count());
        let mut promoted = vec![false; fates.len()];
        // SAFETY: the module is valid, and both arrays have an entry for each global.
        let raw = unsafe {
            orcjit_shim_remainder(self.raw, fates.as_ptr(), Bytes::of(marker), promoted.as_mut_ptr())
        };
        (!raw.is_null()).then(|| (Self::own(raw, self.context), promoted))
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is valid.
        unsafe { write_bitcode(self.raw) }
    }
}
