//! Our own forms of LLVM's enums, so that no other folder depends on llvm-sys, whose variants change
//! with LLVM's version. Each has the variants that we tell apart, under LLVM's names for them.

use super::llvm::{LLVMLinkage, LLVMOpcode, LLVMTypeKind};

/// Defines an enum with the listed variants and `Other`, and the conversion from llvm-sys's enum.
macro_rules! subset {
    ($(#[$meta:meta])* $name:ident of $llvm:ident { $($variant:ident = $original:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name {
            $($variant,)*
            Other,
        }

        impl $name {
            pub(super) fn from_llvm(original: $llvm) -> Self {
                match original {
                    $($llvm::$original => Self::$variant,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

subset! {
    /// The class of a type. `Vector` has a fixed length.
    TypeKind of LLVMTypeKind {
        Void = LLVMVoidTypeKind,
        Integer = LLVMIntegerTypeKind,
        Pointer = LLVMPointerTypeKind,
        Half = LLVMHalfTypeKind,
        BFloat = LLVMBFloatTypeKind,
        Float = LLVMFloatTypeKind,
        Double = LLVMDoubleTypeKind,
        X86Fp80 = LLVMX86_FP80TypeKind,
        Fp128 = LLVMFP128TypeKind,
        PpcFp128 = LLVMPPC_FP128TypeKind,
        Vector = LLVMVectorTypeKind,
        ScalableVector = LLVMScalableVectorTypeKind,
        Struct = LLVMStructTypeKind,
        Array = LLVMArrayTypeKind,
        Function = LLVMFunctionTypeKind,
        Metadata = LLVMMetadataTypeKind,
        Token = LLVMTokenTypeKind,
        X86Amx = LLVMX86_AMXTypeKind,
        TargetExtension = LLVMTargetExtTypeKind,
    }
}

subset! {
    /// The operation of an instruction.
    Opcode of LLVMOpcode {
        Add = LLVMAdd,
        Sub = LLVMSub,
        Mul = LLVMMul,
        UDiv = LLVMUDiv,
        SDiv = LLVMSDiv,
        URem = LLVMURem,
        SRem = LLVMSRem,
        FAdd = LLVMFAdd,
        FSub = LLVMFSub,
        FMul = LLVMFMul,
        FDiv = LLVMFDiv,
        FRem = LLVMFRem,
        FPTrunc = LLVMFPTrunc,
        And = LLVMAnd,
        Or = LLVMOr,
        ICmp = LLVMICmp,
        FPToSI = LLVMFPToSI,
        FPToUI = LLVMFPToUI,
        SIToFP = LLVMSIToFP,
        UIToFP = LLVMUIToFP,
        BitCast = LLVMBitCast,
        Alloca = LLVMAlloca,
        Load = LLVMLoad,
        Store = LLVMStore,
        GetElementPtr = LLVMGetElementPtr,
        Phi = LLVMPHI,
        VAArg = LLVMVAArg,
        Call = LLVMCall,
        Invoke = LLVMInvoke,
        CallBr = LLVMCallBr,
        Switch = LLVMSwitch,
        IndirectBr = LLVMIndirectBr,
        Unreachable = LLVMUnreachable,
        LandingPad = LLVMLandingPad,
        Resume = LLVMResume,
        CatchSwitch = LLVMCatchSwitch,
        CatchPad = LLVMCatchPad,
        CleanupPad = LLVMCleanupPad,
    }
}

subset! {
    /// The linkage of a global.
    Linkage of LLVMLinkage {
        Private = LLVMPrivateLinkage,
        Internal = LLVMInternalLinkage,
        AvailableExternally = LLVMAvailableExternallyLinkage,
        LinkOnceAny = LLVMLinkOnceAnyLinkage,
        LinkOnceOdr = LLVMLinkOnceODRLinkage,
        Appending = LLVMAppendingLinkage,
        ExternalWeak = LLVMExternalWeakLinkage,
    }
}
