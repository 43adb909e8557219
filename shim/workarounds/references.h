// Symptom: the verifier crashes on an instruction whose operand was taken out of its function, as
// inkwell's `remove_from_basic_block` allows.
// Cause: it asks for the function and the dominators of an operand's block without checking that
// there is one. This check can go when the verifier reports such operands in every supported LLVM.
#pragma once

#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

namespace orcjit::inspect {
using namespace llvm;

/// Each method describes a value that must not be used where it is, or returns null.
class StrayFinder {
  const Module &M;
  SmallPtrSet<const Constant *, 16> Visited;

  static const char *inBlock(const BasicBlock *B, const Function *User) {
    if (!B || !B->getParent())
      return "a block that is in no function";
    return B->getParent() == User ? nullptr : "a block of another function";
  }

  const char *inConstant(const Constant *Root) {
    if (isa<ConstantData>(Root))
      return nullptr;
    SmallVector<const Constant *> Pending{Root};
    while (!Pending.empty()) {
      const Constant *C = Pending.pop_back_val();
      if (auto *Global = dyn_cast<GlobalValue>(C)) {
        if (Global->getParent() != &M)
          return "a global that is not in this module";
      } else if (auto *Address = dyn_cast<BlockAddress>(C)) {
        const Function *Holder = Address->getBasicBlock()->getParent();
        if (!Holder || Holder->getParent() != &M)
          return "the address of a block that is in none of this module's functions";
      } else if (C->getNumOperands() && Visited.insert(C).second) {
        for (const Value *Operand : C->operand_values())
          if (auto *Part = dyn_cast_or_null<Constant>(Operand))
            Pending.push_back(Part);
      }
    }
    return nullptr;
  }

  const char *inMetadata(const Metadata *Wrapper, const Function *User) {
    if (auto *Local = dyn_cast_or_null<LocalAsMetadata>(Wrapper))
      return inValue(Local->getValue(), User);
    if (auto *List = dyn_cast_or_null<DIArgList>(Wrapper))
      for (const ValueAsMetadata *Argument : List->getArgs())
        if (const char *Stray = inMetadata(Argument, User))
          return Stray;
    return nullptr;
  }

public:
  explicit StrayFinder(const Module &M) : M(M) {}

  const char *inValue(const Value *V, const Function *User) {
    if (auto *I = dyn_cast_or_null<Instruction>(V)) {
      if (!I->getParent() || !I->getFunction())
        return "an instruction that is in no function";
      return I->getFunction() == User ? nullptr : "an instruction of another function";
    }
    if (auto *A = dyn_cast_or_null<Argument>(V))
      return A->getParent() == User ? nullptr : "an argument of another function";
    if (auto *B = dyn_cast_or_null<BasicBlock>(V))
      return inBlock(B, User);
    if (auto *Wrapped = dyn_cast_or_null<MetadataAsValue>(V))
      return inMetadata(Wrapped->getMetadata(), User);
    auto *C = dyn_cast_or_null<Constant>(V);
    return C ? inConstant(C) : nullptr;
  }

  const char *inInstruction(const Instruction &I) {
    const Function *F = I.getFunction();
    for (const Value *Operand : I.operand_values())
      if (const char *Stray = Operand ? inValue(Operand, F) : "an operand that is null")
        return Stray;
    if (auto *Phi = dyn_cast<PHINode>(&I))
      for (const BasicBlock *Incoming : Phi->blocks())
        if (const char *Stray = inBlock(Incoming, F))
          return Stray;
    for (const DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
      if (const char *Stray = inMetadata(Record.getRawLocation(), F))
        return Stray;
    return nullptr;
  }
};
} // namespace orcjit::inspect
