//! Handles to the types and values of a module. LLVM's C API does not check a value's class, so
//! each class has a type here, which only a checked cast can make.

use std::ffi::{CStr, c_char};
use std::iter;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use super::bytes::{Bytes, borrowed, take_message};
pub(crate) use super::enums::{Linkage, Opcode, TypeKind};
use super::llvm::core::*;
use super::llvm::prelude::*;
use super::llvm::{
    LLVMAttributeFunctionIndex, LLVMDLLStorageClass, LLVMLinkage, LLVMType, LLVMValue, LLVMVisibility,
};

unsafe extern "C" {
    fn orcjit_shim_set_dso_local(global: LLVMValueRef, local: bool);
    fn orcjit_shim_has_comdat(global: LLVMValueRef) -> bool;
    fn orcjit_shim_is_address_taken(function: LLVMValueRef) -> bool;
    fn orcjit_shim_force_unwind_table(function: LLVMValueRef);
    fn orcjit_shim_section<'m>(global: LLVMValueRef) -> Bytes<'m>;
    fn orcjit_shim_is_scalable(ty: LLVMTypeRef) -> bool;
    fn orcjit_shim_primitive_bits(ty: LLVMTypeRef) -> u64;
    fn orcjit_shim_is_thread_local(global: LLVMValueRef) -> bool;
    fn orcjit_shim_alignment(value: LLVMValueRef) -> u64;
    fn orcjit_shim_integer(value: LLVMValueRef, out: &mut u64) -> bool;
    fn orcjit_shim_strip_casts(value: LLVMValueRef) -> LLVMValueRef;
    fn orcjit_shim_is_local_equivalent(value: LLVMValueRef) -> bool;
    fn orcjit_shim_is_atomic(instruction: LLVMValueRef) -> bool;
    fn orcjit_shim_by_value(owner: LLVMValueRef, index: u32) -> LLVMTypeRef;
}

/// Defines methods whose bodies call the C API on `$raw`, the handle's pointer. Each call must
/// accept every member of the handle's class.
macro_rules! methods {
    ($raw:ident: $($(#[$meta:meta])* fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$meta])*
        pub fn $name(self, $($argument: $ty),*) $(-> $result)? {
            let $raw = self.raw();
            // SAFETY: the handle borrows its module, so it is live, and its type gives its class.
            unsafe { $body }
        }
    )*};
}

/// # Safety
/// `text` is null, or a C string that stays unchanged for `'a`.
unsafe fn c_string<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// Defines a subclass of a value.
macro_rules! class {
    ($(#[$meta:meta])* $name:ident: $parent:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) struct $name<'m>($parent<'m>);

        impl<'m> Deref for $name<'m> {
            type Target = $parent<'m>;
            fn deref(&self) -> &$parent<'m> {
                &self.0
            }
        }
    };
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Type<'m>(NonNull<LLVMType>, PhantomData<&'m ()>);

impl<'m> Type<'m> {
    fn new(raw: LLVMTypeRef) -> Self {
        Self(NonNull::new(raw).expect("every value has a type"), PhantomData)
    }

    pub(super) fn raw(self) -> LLVMTypeRef {
        self.0.as_ptr()
    }

    /// A function's result and parameters, a struct's fields, or an array's or vector's element.
    pub fn parts(self) -> Vec<Self> {
        // SAFETY: the type is live, and the buffer has room for the count that it gives.
        unsafe {
            let mut parts = vec![ptr::null_mut(); LLVMGetNumContainedTypes(self.raw()) as usize];
            LLVMGetSubtypes(self.raw(), parts.as_mut_ptr());
            parts.into_iter().map(Self::new).collect()
        }
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.kind(), TypeKind::Struct | TypeKind::Array)
    }

    pub fn is_vector(self) -> bool {
        matches!(self.kind(), TypeKind::Vector | TypeKind::ScalableVector)
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::Pointer
    }

    pub fn is_float(self) -> bool {
        use TypeKind::*;
        matches!(self.kind(), Half | BFloat | Float | Double | X86Fp80 | Fp128)
    }

    methods! { ty:
        fn kind() -> TypeKind { TypeKind::from_llvm(LLVMGetTypeKind(ty)) }
        /// The width of an integer type in bits, or 0 for any other type.
        fn integer_width() -> u32 { if Self::new(ty).kind() == TypeKind::Integer { LLVMGetIntTypeWidth(ty) } else { 0 } }
        /// The number of elements of an array or a vector, or 1 for any other type.
        fn length() -> u64 {
            match Self::new(ty).kind() {
                TypeKind::Array => LLVMGetArrayLength2(ty),
                TypeKind::Vector | TypeKind::ScalableVector => LLVMGetVectorSize(ty).into(),
                _ => 1,
            }
        }
        /// A vector's element, or else the type itself.
        fn scalar() -> Self { Self::new(if Self::new(ty).is_vector() { LLVMGetElementType(ty) } else { ty }) }
        fn is_scalable() -> bool { orcjit_shim_is_scalable(ty) }
        /// The size in bits of a number or a vector of numbers, or 0 for any other type.
        fn bits() -> u64 { orcjit_shim_primitive_bits(ty) }
        fn is_sized() -> bool { LLVMTypeIsSized(ty) != 0 }
        fn print() -> String { take_message(LLVMPrintTypeToString(ty)) }
        fn is_variadic() -> bool { Self::new(ty).kind() == TypeKind::Function && LLVMIsFunctionVarArg(ty) != 0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value<'m>(NonNull<LLVMValue>, PhantomData<&'m ()>);

impl<'m> Value<'m> {
    pub(super) fn new(raw: LLVMValueRef) -> Option<Self> {
        Some(Self(NonNull::new(raw)?, PhantomData))
    }

    pub(super) fn raw(self) -> LLVMValueRef {
        self.0.as_ptr()
    }

    /// The operands of an instruction or a constant. A variable's only operand is its initializer.
    pub fn operands(self) -> impl Iterator<Item = Self> {
        // SAFETY: the value is live, and only a user is asked for operands, within their count.
        unsafe {
            let count = if LLVMIsAUser(self.raw()).is_null() { 0 } else { LLVMGetNumOperands(self.raw()) };
            (0..count as u32).filter_map(move |index| Value::new(LLVMGetOperand(self.raw(), index)))
        }
    }

    methods! { value:
        fn is_constant() -> bool { !LLVMIsAConstant(value).is_null() }
        fn is_bitcast() -> bool { !LLVMIsABitCastInst(value).is_null() }
        fn is_expression() -> bool { !LLVMIsAConstantExpr(value).is_null() }
        fn is_subtraction() -> bool { !LLVMIsAConstantExpr(value).is_null() && Opcode::from_llvm(LLVMGetConstOpcode(value)) == Opcode::Sub }
        fn is_local_equivalent() -> bool { orcjit_shim_is_local_equivalent(value) }
        /// The constraint string of inline assembly, or nothing for any other value.
        fn constraints() -> &'m [u8] {
            let mut size = 0;
            if LLVMIsAInlineAsm(value).is_null() { &[] } else { borrowed(LLVMGetInlineAsmConstraintString(value, &mut size), size) }
        }
        fn is_null() -> bool { LLVMIsNull(value) != 0 }
        /// The value of a constant integer. A value that does not fit gives `u64::MAX`.
        fn as_integer() -> Option<u64> {
            let mut integer = 0;
            orcjit_shim_integer(value, &mut integer).then_some(integer)
        }
        fn without_casts() -> Self { Value::new(orcjit_shim_strip_casts(value)).expect("a cast has an operand") }
        /// The alignment of a function, a variable or an `alloca`, or 1 for any other value.
        fn alignment() -> u64 { orcjit_shim_alignment(value) }
        fn ty() -> Type<'m> { Type::new(LLVMTypeOf(value)) }
        /// The value's name. Renaming takes `&mut Module`, so the name lasts as long as the handle.
        fn name() -> &'m [u8] {
            let mut size = 0;
            borrowed(LLVMGetValueName2(value, &mut size), size)
        }
        fn is_used() -> bool { !LLVMGetFirstUse(value).is_null() }
        fn is_inline_assembly() -> bool { !LLVMIsAInlineAsm(value).is_null() }
        /// The text of inline assembly, or nothing for any other value.
        fn assembly() -> &'m [u8] {
            let mut size = 0;
            if LLVMIsAInlineAsm(value).is_null() { &[] } else { borrowed(LLVMGetInlineAsmAsmString(value, &mut size), size) }
        }
        fn as_function() -> Option<Function<'m>> { Global::new(LLVMIsAFunction(value)).map(Function) }
        /// What an alias stands for, if this is one.
        fn aliasee() -> Option<Value<'m>> {
            Value::new(LLVMIsAGlobalAlias(value)).and_then(|_| Value::new(LLVMAliasGetAliasee(value)))
        }
        fn as_instruction() -> Option<Instruction<'m>> { Value::new(LLVMIsAInstruction(value)).map(Instruction) }
        fn as_global() -> Option<Global<'m>> { Global::new(LLVMIsAGlobalValue(value)) }
    }
}

class! {
    /// A function, variable, alias or ifunc.
    Global: Value
}

impl<'m> Global<'m> {
    /// # Safety
    /// `raw` is null, or a global that lives for `'m`.
    pub(super) unsafe fn new(raw: LLVMValueRef) -> Option<Self> {
        Value::new(raw).map(Self)
    }

    pub fn is_local(self) -> bool {
        matches!(self.linkage(), Linkage::Internal | Linkage::Private)
    }

    /// Whether the object will leave this for another to define.
    pub fn is_import(self) -> bool {
        self.is_declaration() || self.linkage() == Linkage::AvailableExternally
    }

    methods! { global:
        fn value_type() -> Type<'m> { Type::new(LLVMGlobalGetValueType(global)) }
        fn is_declaration() -> bool { LLVMIsDeclaration(global) != 0 }
        fn is_thread_local() -> bool {
            !LLVMIsAGlobalVariable(global).is_null() && LLVMIsThreadLocal(global) != 0
        }
        fn section() -> &'m [u8] { orcjit_shim_section(global).get() }
        /// Whether the global says `thread_local`. Unlike `is_thread_local`, this can be true of an alias.
        fn is_marked_thread_local() -> bool { orcjit_shim_is_thread_local(global) }
        fn has_comdat() -> bool { orcjit_shim_has_comdat(global) }
        fn linkage() -> Linkage { Linkage::from_llvm(LLVMGetLinkage(global)) }
        fn make_private() { LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage) }
        fn make_internal() { LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage) }
        /// Turns `linkonce` linkage into `weak`, which the optimiser keeps even if it is unused. Any
        /// other linkage stays.
        fn make_link_once_weak() {
            match LLVMGetLinkage(global) {
                LLVMLinkage::LLVMLinkOnceAnyLinkage => LLVMSetLinkage(global, LLVMLinkage::LLVMWeakAnyLinkage),
                LLVMLinkage::LLVMLinkOnceODRLinkage => LLVMSetLinkage(global, LLVMLinkage::LLVMWeakODRLinkage),
                _ => {}
            }
        }
        fn reset_visibility() { LLVMSetVisibility(global, LLVMVisibility::LLVMDefaultVisibility) }
        fn is_dll_export() -> bool { LLVMGetDLLStorageClass(global) == LLVMDLLStorageClass::LLVMDLLExportStorageClass }
        /// Sets or clears `dllimport`. Both remove `dllexport`.
        fn set_dll_import(import: bool) {
            use LLVMDLLStorageClass::{LLVMDLLImportStorageClass, LLVMDefaultStorageClass};
            LLVMSetDLLStorageClass(global, if import { LLVMDLLImportStorageClass } else { LLVMDefaultStorageClass })
        }
        fn set_dso_local(local: bool) { orcjit_shim_set_dso_local(global, local) }
    }
}

class!(Function: Global);

/// What an attribute is attached to: a function, its result, or one of its parameters.
#[derive(Clone, Copy)]
pub(crate) enum AttributeIndex {
    Function,
    Result,
    Parameter(u32),
}

impl AttributeIndex {
    fn index(self) -> u32 {
        match self {
            Self::Function => LLVMAttributeFunctionIndex,
            Self::Result => 0,
            Self::Parameter(index) => index + 1,
        }
    }
}

/// An attribute that LLVM defines, such as `sret`.
#[derive(Clone, Copy)]
pub(crate) struct AttributeKind(u32);

impl AttributeKind {
    pub fn named(name: &CStr) -> Self {
        // SAFETY: the name comes with its length.
        Self(unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr(), name.count_bytes()) })
    }
}

impl<'m> Function<'m> {
    pub fn blocks(self) -> impl Iterator<Item = Block<'m>> {
        let wrap = |raw| Some(Block(NonNull::new(raw)?, PhantomData));
        // SAFETY: the function is live, and so is each of its blocks.
        unsafe {
            iter::successors(wrap(LLVMGetFirstBasicBlock(self.raw())), move |block| {
                wrap(LLVMGetNextBasicBlock(block.0.as_ptr()))
            })
        }
    }

    methods! { function:
        fn calling_convention() -> u32 { LLVMGetFunctionCallConv(function) }
        fn has_personality() -> bool { LLVMHasPersonalityFn(function) != 0 }
        fn personality() -> Option<Value<'m>> {
            if LLVMHasPersonalityFn(function) == 0 { None } else { Value::new(LLVMGetPersonalityFn(function)) }
        }
        fn collector() -> &'m [u8] { c_string(LLVMGetGC(function)) }
        /// Whether this is an intrinsic that LLVM knows.
        fn is_intrinsic() -> bool { LLVMGetIntrinsicID(function) != 0 }
        /// The type that is copied to the stack for a `byval` parameter.
        fn by_value(index: u32) -> Option<Type<'m>> {
            NonNull::new(orcjit_shim_by_value(function, index)).map(|ty| Type(ty, PhantomData))
        }
        fn has_collector() -> bool { !LLVMGetGC(function).is_null() }
        fn is_address_taken() -> bool { orcjit_shim_is_address_taken(function) }
        fn force_unwind_table() { orcjit_shim_force_unwind_table(function) }
        fn has_attributes(at: AttributeIndex) -> bool { LLVMGetAttributeCountAtIndex(function, at.index()) != 0 }
        fn has_attribute(at: AttributeIndex, kind: AttributeKind) -> bool {
            !LLVMGetEnumAttributeAtIndex(function, at.index(), kind.0).is_null()
        }
        fn add_attribute(at: AttributeIndex, kind: AttributeKind) {
            let context = LLVMGetTypeContext(LLVMTypeOf(function));
            LLVMAddAttributeAtIndex(function, at.index(), LLVMCreateEnumAttribute(context, kind.0, 0))
        }
        fn remove_enum_attribute(at: AttributeIndex, kind: AttributeKind) {
            LLVMRemoveEnumAttributeAtIndex(function, at.index(), kind.0)
        }
        /// The value of a string attribute. The context keeps the text even after the attribute is
        /// replaced.
        fn attribute(key: &str) -> Option<&'m [u8]> {
            let index = AttributeIndex::Function.index();
            let attribute = LLVMGetStringAttributeAtIndex(function, index, key.as_ptr().cast(), key.len() as u32);
            let mut size = 0;
            (!attribute.is_null()).then(|| borrowed(LLVMGetStringAttributeValue(attribute, &mut size), size as usize))
        }
        fn set_attribute(key: &str, value: &str) {
            let context = LLVMGetTypeContext(LLVMTypeOf(function));
            let (key, value) = ((key.as_ptr().cast(), key.len() as u32), (value.as_ptr().cast(), value.len() as u32));
            let attribute = LLVMCreateStringAttribute(context, key.0, key.1, value.0, value.1);
            LLVMAddAttributeAtIndex(function, AttributeIndex::Function.index(), attribute)
        }
        fn remove_attribute(key: &str) {
            LLVMRemoveStringAttributeAtIndex(function, AttributeIndex::Function.index(), key.as_ptr().cast(), key.len() as u32)
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Block<'m>(NonNull<super::llvm::LLVMBasicBlock>, PhantomData<&'m ()>);

impl<'m> Block<'m> {
    /// The block that always runs next, unless a call unwinds.
    pub fn sole_successor(self) -> Option<Self> {
        // SAFETY: the block is live and verified, so it ends in a terminator.
        unsafe {
            let end = LLVMGetBasicBlockTerminator(self.0.as_ptr());
            let is_sole = LLVMGetNumSuccessors(end) == 1 || !LLVMIsAInvokeInst(end).is_null();
            Some(Self(NonNull::new(is_sole.then(|| LLVMGetSuccessor(end, 0))?)?, PhantomData))
        }
    }

    pub fn instructions(self) -> impl Iterator<Item = Instruction<'m>> {
        let wrap = |raw| Value::new(raw).map(Instruction);
        // SAFETY: the block is live, and so is each of its instructions.
        unsafe {
            iter::successors(wrap(LLVMGetFirstInstruction(self.0.as_ptr())), move |last| {
                wrap(LLVMGetNextInstruction(last.raw()))
            })
        }
    }
}

class!(Instruction: Value);

impl<'m> Instruction<'m> {
    methods! { instruction:
        fn opcode() -> Opcode { Opcode::from_llvm(LLVMGetInstructionOpcode(instruction)) }
        fn is_atomic() -> bool { orcjit_shim_is_atomic(instruction) }
        /// What an `alloca` makes room for, or a `getelementptr` steps through.
        fn memory_type() -> Option<Type<'m>> {
            match Opcode::from_llvm(LLVMGetInstructionOpcode(instruction)) {
                Opcode::Alloca => Some(Type::new(LLVMGetAllocatedType(instruction))),
                Opcode::GetElementPtr => Some(Type::new(LLVMGetGEPSourceElementType(instruction))),
                _ => None,
            }
        }
        fn is_must_tail_call() -> bool {
            use super::llvm::LLVMTailCallKind::LLVMTailCallKindMustTail;
            !LLVMIsACallInst(instruction).is_null() && LLVMGetTailCallKind(instruction) == LLVMTailCallKindMustTail
        }
        fn as_call() -> Option<Call<'m>> {
            let is_call = matches!(Opcode::from_llvm(LLVMGetInstructionOpcode(instruction)), Opcode::Call | Opcode::Invoke | Opcode::CallBr);
            Value::new(instruction).filter(|_| is_call).map(|value| Call(Instruction(value)))
        }
    }
}

class! {
    /// A `call`, `invoke` or `callbr`.
    Call: Instruction
}

impl<'m> Call<'m> {
    pub fn arguments(self) -> impl Iterator<Item = Value<'m>> {
        // SAFETY: the call is live, and its arguments are its first operands.
        unsafe {
            (0..LLVMGetNumArgOperands(self.raw()))
                .filter_map(move |index| Value::new(LLVMGetOperand(self.raw(), index)))
        }
    }

    methods! { call:
        fn calling_convention() -> u32 { LLVMGetInstructionCallConv(call) }
        /// The type that is copied to the stack for a `byval` parameter.
        fn by_value(index: u32) -> Option<Type<'m>> {
            NonNull::new(orcjit_shim_by_value(call, index)).map(|ty| Type(ty, PhantomData))
        }
        fn callee() -> Value<'m> { Value::new(LLVMGetCalledValue(call)).expect("every call has a callee") }
    }
}
