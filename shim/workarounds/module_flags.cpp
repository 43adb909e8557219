// Symptom: LLVM crashes on a module flag of the wrong shape, such as `!{!"my compiler 1.0"}`.
// Cause: `Module::getModuleFlag` assumes that the flags are verified, but the bitcode reader calls
// it, and so does the verifier before it comes to them. The verifier also casts some values
// unchecked. This check can go when every supported LLVM verifies the flags before it reads any.
#include "../bytes.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace orcjit;

namespace {
bool isIntegerConstant(const Metadata *M) { return mdconst::dyn_extract_or_null<ConstantInt>(M); }

bool isNodeOfNodes(const Metadata *M) {
  auto *Node = dyn_cast<MDNode>(M);
  return Node && all_of(Node->operands(),
                        [](const Metadata *Part) { return isa_and_nonnull<MDNode>(Part); });
}

/// Covers the flags that are read before or during verification. Those that only code generation
/// reads are checked in src/prepare/check/metadata.rs.
bool suitsFlag(uint64_t Behavior, StringRef Key, const Metadata *Value) {
  if (!Value)
    return false;
  if (Behavior == Module::Require) {
    auto *Pair = dyn_cast<MDNode>(Value);
    if (!Pair || Pair->getNumOperands() != 2 || !Pair->getOperand(0))
      return false;
  }
  if (Key == "CG Profile" || Key == "Linker Options")
    return isNodeOfNodes(Value);
  if (Key == "SemanticInterposition" || Key == "Objective-C Garbage Collection")
    return isIntegerConstant(Value);
  return true;
}
} // namespace

/// Returns false, with the reason, if a module flag is malformed. The module need not be valid.
extern "C" bool orcjit_shim_check_module_flags(const Module *M, Sink Failure) {
  const NamedMDNode *Flags = M->getModuleFlagsMetadata();
  for (unsigned Index = 0; Flags && Index < Flags->getNumOperands(); ++Index) {
    const MDNode *Flag = Flags->getOperand(Index);
    if (!Flag || Flag->getNumOperands() != 3 || !isIntegerConstant(Flag->getOperand(0)) ||
        !isa_and_nonnull<MDString>(Flag->getOperand(1)))
      return Failure.fail(("module flag " + Twine(Index + 1) +
                           " is not of the form `!{i32 behavior, !\"key\", value}`")
                              .str());
    uint64_t Behavior = mdconst::extract<ConstantInt>(Flag->getOperand(0))->getLimitedValue();
    StringRef Key = cast<MDString>(Flag->getOperand(1))->getString();
    if (!suitsFlag(Behavior, Key, Flag->getOperand(2)))
      return Failure.fail(("the module flag `" + Key + "` has a value of the wrong kind").str());
  }
  return true;
}
