// Readies a module to be cut into parts, which are compiled when they are needed.
#include "../bytes.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// A global, and the indices of the globals that it refers to. Mirrored in src/ffi/partition.rs.
struct GlobalNode {
  Bytes Name;
  const uint32_t *References;
  uint32_t ReferenceCount, Instructions;
  bool IsImport, IsWeakImport, IsLocal, IsHidden, IsThreadLocal, IsLoaderData, HasFixedContent;
};
static_assert(sizeof(GlobalNode) == 40);

/// The code generator leaves out the personality of a function that has no landing pad, so that
/// personality need not be defined anywhere.
bool hasUnusedPersonality(const GlobalValue &G) {
  auto *F = dyn_cast<Function>(&G);
  if (!F || !F->hasPersonalityFn() || F->hasPrefixData() || F->hasPrologueData())
    return false;
  auto *Personality = dyn_cast<Function>(F->getPersonalityFn());
  return Personality && Personality->isDeclaration() &&
         none_of(*F, [](const BasicBlock &B) { return B.isEHPad(); });
}

/// The globals that each global refers to.
class ReferenceGraph {
  DenseMap<const GlobalValue *, uint32_t> Indices;

  /// Returns whether a reference is one that no relocation can express if its target is in another
  /// object.
  bool follow(const User &From, SmallPtrSetImpl<const Value *> &Seen, std::vector<uint32_t> &Out) {
    bool IsRelative = false;
    SmallVector<const User *> Next{&From};
    while (!Next.empty())
      for (const Value *V : Next.pop_back_val()->operands()) {
        if (!isa_and_nonnull<Constant>(V) || isa<ConstantData>(V) || !Seen.insert(V).second)
          continue;
        auto *Expression = dyn_cast<ConstantExpr>(V);
        IsRelative |= isa<DSOLocalEquivalent>(V) ||
                      (Expression && Expression->getOpcode() == Instruction::Sub);
        if (auto *Label = dyn_cast<BlockAddress>(V)) {
          auto *I = dyn_cast<Instruction>(&From);
          IsRelative |= !I || I->getFunction() != Label->getFunction();
          Out.push_back(Indices[Label->getFunction()]);
        } else if (auto *G = dyn_cast<GlobalValue>(V)) {
          Out.push_back(Indices[G]);
        } else {
          Next.push_back(cast<User>(V));
        }
      }
    return IsRelative;
  }

public:
  std::vector<std::vector<uint32_t>> References;
  /// Variables such as jump tables and relative lookup tables. Each is compiled together with all
  /// that it refers to, and cannot be copied.
  DenseSet<const GlobalValue *> Tables;
  bool NeedsOneObject = false;

  explicit ReferenceGraph(const Module &M) {
    std::vector<const GlobalValue *> Globals;
    for (const GlobalValue &G : M.global_values()) {
      Indices.insert({&G, Indices.size()});
      Globals.push_back(&G);
    }
    References.resize(Indices.size());
    for (const GlobalValue *G : Globals) {
      SmallPtrSet<const Value *, 16> Seen;
      std::vector<uint32_t> Out;
      bool IsRelative = !hasUnusedPersonality(*G) && follow(*G, Seen, Out);
      if (auto *F = dyn_cast<Function>(G))
        for (const Instruction &I : instructions(F))
          IsRelative |= follow(I, Seen, Out);
      if (IsRelative && isa<GlobalVariable>(G))
        Tables.insert(G);
      else
        NeedsOneObject |= IsRelative;
      if (auto *Alias = dyn_cast<GlobalAlias>(G)) {
        auto *Object = Alias->getAliaseeObject();
        NeedsOneObject |= !Object || Object->isThreadLocal();
      }
      // Globals that must be in one object refer to each other, so that no part has only some.
      if (IsRelative || isa<GlobalAlias>(G))
        for (uint32_t Target : Out)
          if (!Globals[Target]->isDeclarationForLinker())
            References[Target].push_back(Indices[G]);
      append_range(References[Indices[G]], Out);
    }
  }
};

bool isLoaderData(const GlobalValue &G) {
  if (G.hasAppendingLinkage())
    return G.getName() == "llvm.global_ctors" || G.getName() == "llvm.global_dtors";
  return isa<GlobalIFunc>(G) || (isa<GlobalVariable>(G) && G.hasSection() && !G.isDeclaration() &&
                                 G.getSection() != "llvm.metadata");
}

bool hasFixedContent(const GlobalValue &G) {
  // In a copy, nothing would take the labels' addresses, and the optimiser would remove their
  // blocks.
  if (auto *F = dyn_cast<Function>(&G); F && any_of(*F, std::mem_fn(&BasicBlock::hasAddressTaken)))
    return false;
  auto *Variable = dyn_cast<GlobalVariable>(&G);
  return !G.isDeclaration() && !G.isInterposable() &&
         (isa<Function>(G) || (Variable && Variable->isConstant()));
}
} // namespace

/// Lists the globals, and turns the local ones into hidden ones with unique names, so that parts
/// can share them. Returns false, and changes nothing, if a reference cannot cross objects.
extern "C" bool orcjit_shim_outline(Module *M, void *Context,
                                    void (*OnNode)(void *, const GlobalNode *)) {
  ReferenceGraph Graph(*M);
  if (Graph.NeedsOneObject)
    return false;
  uint32_t Index = 0;
  for (GlobalValue &G : M->global_values()) {
    bool IsLocal = G.hasLocalLinkage() || (!G.hasName() && !G.isDeclarationForLinker());
    if (IsLocal) {
      // Mach-O would take a name that starts with L or l for a label.
      G.setName("_" + GlobalValue::dropLLVMManglingEscape(G.getName()) + ".local" + Twine(Index));
      G.setLinkage(GlobalValue::ExternalLinkage);
      G.setVisibility(GlobalValue::HiddenVisibility);
    }
    if (auto *Object = dyn_cast<GlobalObject>(&G))
      Object->setComdat(nullptr);
    auto &References = Graph.References[Index++];
    auto *F = dyn_cast<Function>(&G);
    GlobalNode N{Bytes::of(G.getName()),
                 References.data(),
                 uint32_t(References.size()),
                 F ? F->getInstructionCount() : 0,
                 G.isDeclarationForLinker(),
                 G.hasExternalWeakLinkage(),
                 IsLocal,
                 G.hasHiddenVisibility(),
                 G.isThreadLocal(),
                 isLoaderData(G),
                 hasFixedContent(G) && !Graph.Tables.contains(&G)};
    OnNode(Context, &N);
  }
  return true;
}

/// Replaces a function's body with `unreachable`. Returns false if there was nothing to replace.
extern "C" bool orcjit_shim_drop_body(Module *M, Bytes Name) {
  Function *F = M->getFunction(Name.str());
  if (!F || F->isDeclaration() || isa<UnreachableInst>(F->front().front()))
    return false;
  F->dropAllReferences();
  new UnreachableInst(M->getContext(), BasicBlock::Create(M->getContext(), "", F));
  return true;
}
