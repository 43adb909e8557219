// Symptom: LLVM crashes on an attachment such as `!range !{null, null}`.
// Cause: its verifier, passes and printer cast the operands of the kinds that they know unchecked.
// This check therefore takes an unverified module. It can go when the verifier checks them all.
#pragma once

#include "llvm/IR/Module.h"

namespace orcjit::inspect {
using namespace llvm;

template <typename Kind> bool is(const Metadata *M) { return isa_and_nonnull<Kind>(M); }

template <typename Kind> bool hasOnly(const MDNode &N) { return all_of(N.operands(), is<Kind>); }

inline bool isListOfSections(const MDNode &N) {
  auto IsPart = [](const Metadata *M) {
    return is<MDString>(M) || (is<MDNode>(M) && hasOnly<ConstantAsMetadata>(*cast<MDNode>(M)));
  };
  return N.getNumOperands() && is<MDString>(N.getOperand(0)) && all_of(N.operands(), IsPart);
}

/// Whether a null operand, at any depth, is malformed in this kind of attachment. Other kinds, such
/// as `!callees` and `!tbaa.struct`, may hold nulls.
inline bool forbidsNulls(StringRef Kind) {
  static constexpr StringLiteral Kinds[] = {"absolute_symbol",
                                            "alias.scope",
                                            "align",
                                            "alloc_token",
                                            "annotation",
                                            "callee_type",
                                            "dereferenceable",
                                            "dereferenceable_or_null",
                                            "irr_loop",
                                            "llvm.access.group",
                                            "memprof",
                                            "mmra",
                                            "noalias",
                                            "noalias.addrspace",
                                            "prof",
                                            "range",
                                            "srcloc",
                                            "tbaa"};
  return is_contained(Kinds, Kind);
}

class AttachmentChecker {
  SmallVector<StringRef, 0> KindNames;
  SmallDenseSet<std::pair<unsigned, MDNode *>, 16> Inspected;
  SmallPtrSet<const MDNode *, 16> SearchedForNulls;

  bool isFreeOfNulls(const MDNode &Root) {
    SmallVector<const MDNode *> Next{&Root};
    while (!Next.empty())
      if (const MDNode *N = Next.pop_back_val();
          isa<MDTuple>(N) && SearchedForNulls.insert(N).second)
        for (const Metadata *Operand : N->operands()) {
          if (!Operand)
            return false;
          if (auto *Child = dyn_cast<MDNode>(Operand))
            Next.push_back(Child);
        }
    return true;
  }

  bool isWellFormed(StringRef Kind, const MDNode &N) {
    unsigned Count = N.getNumOperands();
    if (forbidsNulls(Kind) && !isFreeOfNulls(N))
      return false;
    if (Kind == "llvm.loop" || Kind == "irr_loop")
      return Count > 0;
    if (Kind == "section_prefix")
      return Count == 2 && hasOnly<MDString>(N);
    if (Kind == "func_sanitize")
      return Count == 2 && hasOnly<ConstantAsMetadata>(N);
    if (Kind == "memprof")
      return hasOnly<MDNode>(N);
    return Kind != "pcsections" || isListOfSections(N);
  }

public:
  /// Returns the name of an attachment's kind if it is malformed, and otherwise an empty string.
  StringRef inspect(unsigned Kind, MDNode &Node) {
    if (Kind == LLVMContext::MD_dbg || !Inspected.insert({Kind, &Node}).second)
      return {};
    if (KindNames.empty())
      Node.getContext().getMDKindNames(KindNames);
    return isWellFormed(KindNames[Kind], Node) ? StringRef() : KindNames[Kind];
  }
};
} // namespace orcjit::inspect
