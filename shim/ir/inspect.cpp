// Finds what LLVM's verifier would itself crash on, in one walk over a module that need not be
// valid. The walk's time goes to cache misses, above all in the context's table of attachments, so
// the three checks share it.
#include "../bytes.h"
#include "../workarounds/attachments.h"
#include "../workarounds/references.h"
#include "nesting.h"

#include "llvm/IR/InstIterator.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// Each method returns false after giving the reason to `Failure`.
class Inspector {
  Sink Failure;
  inspect::StrayFinder Strays;
  inspect::AttachmentChecker Attachments;
  SmallVector<std::pair<unsigned, MDNode *>> Attached;

public:
  inspect::NestingWalker Nested;

  Inspector(const Module &M, Sink Failure) : Failure(Failure), Strays(M) {}

  template <typename Owner> bool checkAttachments(const Owner &O) {
    Attached.clear();
    O.getAllMetadata(Attached);
    for (auto [Kind, Node] : Attached) {
      if (StringRef Malformed = Attachments.inspect(Kind, *Node); !Malformed.empty())
        return Failure.fail(("its `!" + Malformed + "` metadata is malformed").str());
      Nested.add(Node);
    }
    return true;
  }

  bool checkOperands(const GlobalValue &G) {
    Nested.add(G.getValueType());
    for (const Value *Operand : G.operand_values()) {
      if (const char *Stray = Strays.inValue(Operand, nullptr))
        return Failure.fail(("`" + G.getName() + "` uses " + Stray).str());
      Nested.add(Operand);
    }
    return true;
  }

  bool checkFunction(const Function &F) {
    if (!checkAttachments(F))
      return false;
    Nested.add(F.getAttributes());
    for (const Instruction &I : instructions(F)) {
      if (const char *Stray = Strays.inInstruction(I))
        return Failure.fail((Twine("its `") + I.getOpcodeName() + "` uses " + Stray).str());
      Nested.addInstruction(I);
      if (I.hasMetadata() && !checkAttachments(I))
        return false;
    }
    return true;
  }
};
} // namespace

/// Returns false, with the reason and the function at fault, if the module uses a value that is not
/// part of it or has a malformed attachment. Otherwise it measures the module's nesting.
extern "C" bool orcjit_shim_inspect(const Module *M, inspect::Nesting *Out, Sink Failure,
                                    Sink Culprit) {
  Inspector I(*M, Failure);
  for (const GlobalValue &G : M->global_values()) {
    if (!I.checkOperands(G))
      return false;
    if (auto *F = dyn_cast<Function>(&G)) {
      if (!I.checkFunction(*F)) {
        Culprit.put(F->getName());
        return false;
      }
    } else if (auto *Object = dyn_cast<GlobalObject>(&G); Object && !I.checkAttachments(*Object)) {
      return false;
    }
  }
  for (const NamedMDNode &List : M->named_metadata())
    for (const MDNode *Node : List.operands())
      I.Nested.add(Node);
  *Out = {I.Nested.Types.Largest, I.Nested.Constants.Largest, I.Nested.Nodes.Largest};
  return true;
}
