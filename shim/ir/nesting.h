// Measures how deeply a module's types, constants and metadata nest. LLVM recurses over all three,
// its verifier included, so this takes an unverified module and keeps its own stack.
#pragma once

#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

namespace orcjit::inspect {
using namespace llvm;

/// Mirrored in src/ffi/reader.rs.
struct Extent {
  uint32_t Depth = 0;
  /// The number of nodes in the graph when it is expanded into a tree.
  uint32_t Parts = 0;
};

struct Nesting {
  Extent Types, Constants, Metadata;
};
static_assert(sizeof(Nesting) == 24);

/// Finds the largest extent in a graph, by a depth-first search. Back edges are ignored.
template <typename Node> class ExtentFinder {
  struct Frame {
    const Node *At;
    size_t FirstChild;
    Extent Below;
  };
  SmallDenseMap<const Node *, Extent, 16> Known;
  SmallVector<Frame> Path;
  SmallVector<const Node *> Pending;

  void report(Extent Child) {
    Largest = {std::max(Largest.Depth, Child.Depth), std::max(Largest.Parts, Child.Parts)};
    if (Path.empty())
      return;
    Extent &Below = Path.back().Below;
    Below = {std::max(Below.Depth, Child.Depth), SaturatingAdd(Below.Parts, Child.Parts)};
  }

public:
  Extent Largest;

  /// `Expand` is called once for each node, and appends its children.
  template <typename Expander> void add(const Node *Root, Expander Expand) {
    // Most roots have been met before, and `Largest` covers them already.
    if (Path.empty() && Known.contains(Root))
      return;
    Pending.push_back(Root);
    while (!Pending.empty() || !Path.empty()) {
      if (!Path.empty() && Path.back().FirstChild == Pending.size()) {
        Frame Done = Path.pop_back_val();
        report(Known[Done.At] = {Done.Below.Depth + 1, SaturatingAdd(Done.Below.Parts, 1u)});
        continue;
      }
      const Node *Next = Pending.pop_back_val();
      auto [Entry, IsNew] = Known.try_emplace(Next);
      if (!IsNew) {
        report(Entry->second);
        continue;
      }
      Path.push_back({Next, Pending.size(), {}});
      Expand(Next, Pending);
      // Children are taken first to last, as LLVM takes them.
      std::reverse(Pending.begin() + Path.back().FirstChild, Pending.end());
    }
  }
};

struct NestingWalker {
  ExtentFinder<Type> Types;
  ExtentFinder<Constant> Constants;
  ExtentFinder<MDNode> Nodes;
  SmallPtrSet<const void *, 16> Lists;

  void add(const Type *Root) {
    if (Root->getNumContainedTypes())
      Types.add(Root, [](const Type *T, auto &Children) {
        for (const Type *Part : T->subtypes())
          if (Part->getNumContainedTypes())
            Children.push_back(Part);
      });
  }

  void add(AttributeList List) {
    if (!Lists.insert(List.getRawPointer()).second)
      return;
    for (AttributeSet Set : List)
      for (Attribute A : Set)
        if (A.isTypeAttribute() && A.getValueAsType())
          add(A.getValueAsType());
  }

  static bool nests(const Value *V) {
    return isa_and_nonnull<Constant>(V) && !isa<ConstantData, GlobalObject>(V);
  }

  void add(const Value *Root) {
    if (!Root)
      return;
    add(Root->getType());
    if (auto *Wrapped = dyn_cast<MetadataAsValue>(Root))
      add(Wrapped->getMetadata());
    if (!nests(Root))
      return;
    Constants.add(cast<Constant>(Root), [this](const Constant *C, auto &Children) {
      if (auto *Address = dyn_cast<GEPOperator>(C))
        add(Address->getSourceElementType());
      for (const Value *Operand : C->operand_values())
        if (nests(Operand))
          Children.push_back(cast<Constant>(Operand));
    });
  }

  void add(const Metadata *Root) {
    if (auto *Node = dyn_cast_or_null<MDNode>(Root))
      Nodes.add(Node, [this](const MDNode *N, auto &Children) {
        for (const Metadata *Operand : N->operands())
          if (auto *Child = dyn_cast_or_null<MDNode>(Operand))
            Children.push_back(Child);
          else if (auto *Wrapped = dyn_cast_or_null<ConstantAsMetadata>(Operand))
            add(Wrapped->getValue());
      });
  }

  /// Adds all that an instruction holds, apart from its attachments.
  void addInstruction(const Instruction &I) {
    add(I.getType());
    for (const Value *Operand : I.operand_values())
      add(Operand);
    if (auto *Slot = dyn_cast<AllocaInst>(&I))
      add(Slot->getAllocatedType());
    else if (auto *Address = dyn_cast<GetElementPtrInst>(&I))
      add(Address->getSourceElementType());
    else if (auto *Call = dyn_cast<CallBase>(&I))
      add(Call->getAttributes());
    for (const DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
      add(Record.getRawVariable());
  }
};
} // namespace orcjit::inspect
