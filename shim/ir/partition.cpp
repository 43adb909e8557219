// Readies a module to be cut into parts, which are compiled when they are needed.
#include "../bytes.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// A global, and the globals that it refers to by their place in the list. Mirrored in
/// src/ffi/partition.rs.
struct Node {
  Bytes Name;
  const uint32_t *References;
  uint32_t ReferenceCount, Instructions;
  bool IsImport, IsWeakImport, IsLocal, IsHidden, IsThreadLocal, IsLoaderData, HasFixedContent;
};
static_assert(sizeof(Node) == 40);

/// With no landing pad, the code generator leaves a personality out, so it need not exist.
bool hasIdlePersonality(const GlobalValue &G) {
  auto *F = dyn_cast<Function>(&G);
  if (!F || !F->hasPersonalityFn() || F->hasPrefixData() || F->hasPrologueData())
    return false;
  auto *Personality = dyn_cast<Function>(F->getPersonalityFn());
  return Personality && Personality->isDeclaration() &&
         none_of(*F, [](const BasicBlock &B) { return B.isEHPad(); });
}

class Outline {
  DenseMap<const GlobalValue *, uint32_t> Places;
  bool HasAssembly = false;

  void follow(const User &From, SmallPtrSetImpl<const Value *> &Seen, std::vector<uint32_t> &Out) {
    SmallVector<const User *> Next{&From};
    while (!Next.empty())
      for (const Value *V : Next.pop_back_val()->operands()) {
        if (!isa_and_nonnull<Constant>(V) || isa<ConstantData>(V) || !Seen.insert(V).second)
          continue;
        // These tie two globals to one object.
        auto *Expression = dyn_cast<ConstantExpr>(V);
        Divisible &= !isa<BlockAddress, DSOLocalEquivalent>(V) &&
                     !(Expression && Expression->getOpcode() == Instruction::Sub);
        if (auto *G = dyn_cast<GlobalValue>(V))
          Out.push_back(Places[G]);
        else if (Divisible)
          Next.push_back(cast<User>(V));
      }
  }

public:
  std::vector<std::vector<uint32_t>> References;
  bool Divisible;

  explicit Outline(const Module &M) : Divisible(M.getModuleInlineAsm().empty()) {
    for (const GlobalValue &G : M.global_values())
      Places.insert({&G, Places.size()});
    References.resize(Places.size());
    for (const GlobalValue &G : M.global_values()) {
      SmallPtrSet<const Value *, 16> Seen;
      auto &Out = References[Places[&G]];
      if (!hasIdlePersonality(G))
        follow(G, Seen, Out);
      if (auto *F = dyn_cast<Function>(&G))
        for (const Instruction &I : instructions(F)) {
          follow(I, Seen, Out);
          HasAssembly |= isa<CallBase>(I) && cast<CallBase>(I).isInlineAsm();
        }
      if (auto *Alias = dyn_cast<GlobalAlias>(&G)) {
        // An alias is a second name within its aliasee's object.
        for (uint32_t Aliasee : std::vector<uint32_t>(Out))
          References[Aliasee].push_back(Places[&G]);
        auto *Object = Alias->getAliaseeObject();
        Divisible &= Object && !Object->isThreadLocal();
      }
      // A section's bounds are those of one object's.
      StringRef Name = GlobalValue::dropLLVMManglingEscape(G.getName());
      Divisible &= !Name.starts_with("__start_") && !Name.starts_with("__stop_") &&
                   !Name.starts_with("section$");
    }
    // Assembly may name what these lists keep.
    Divisible &=
        !(HasAssembly && (M.getNamedValue("llvm.used") || M.getNamedValue("llvm.compiler.used")));
  }
};

bool isLoaderData(const GlobalValue &G) {
  if (G.hasAppendingLinkage())
    return G.getName() == "llvm.global_ctors" || G.getName() == "llvm.global_dtors";
  return isa<GlobalIFunc>(G) || (isa<GlobalVariable>(G) && G.hasSection() && !G.isDeclaration() &&
                                 G.getSection() != "llvm.metadata");
}

bool hasFixedContent(const GlobalValue &G) {
  auto *Variable = dyn_cast<GlobalVariable>(&G);
  return !G.isDeclaration() && !G.isInterposable() &&
         (isa<Function>(G) || (Variable && Variable->isConstant()));
}
} // namespace

/// Lists the globals, and gives the local ones hidden names by which parts can share them. Returns
/// false, and changes nothing, if the module must stay in one piece.
extern "C" bool orcjit_shim_outline(Module *M, void *Context,
                                    void (*OnNode)(void *, const Node *)) {
  Outline Graph(*M);
  if (!Graph.Divisible)
    return false;
  uint32_t Place = 0;
  for (GlobalValue &G : M->global_values()) {
    bool IsLocal = G.hasLocalLinkage() || (!G.hasName() && !G.isDeclarationForLinker());
    if (IsLocal) {
      // Mach-O would take a name that starts with L or l for a label.
      G.setName("_" + GlobalValue::dropLLVMManglingEscape(G.getName()) + ".local" + Twine(Place));
      G.setLinkage(GlobalValue::ExternalLinkage);
      G.setVisibility(GlobalValue::HiddenVisibility);
    }
    if (auto *Object = dyn_cast<GlobalObject>(&G))
      Object->setComdat(nullptr);
    auto &References = Graph.References[Place++];
    auto *F = dyn_cast<Function>(&G);
    Node N{Bytes::of(G.getName()),
           References.data(),
           uint32_t(References.size()),
           F ? F->getInstructionCount() : 0,
           G.isDeclarationForLinker(),
           G.hasExternalWeakLinkage(),
           IsLocal,
           G.hasHiddenVisibility(),
           G.isThreadLocal(),
           isLoaderData(G),
           hasFixedContent(G)};
    OnNode(Context, &N);
  }
  return true;
}

/// Leaves a function that has no code to compile.
extern "C" bool orcjit_shim_drop_body(Module *M, Bytes Name) {
  Function *F = M->getFunction(Name.str());
  if (!F || F->isDeclaration() || isa<UnreachableInst>(F->front().front()))
    return false;
  F->dropAllReferences();
  new UnreachableInst(M->getContext(), BasicBlock::Create(M->getContext(), "", F));
  return true;
}
