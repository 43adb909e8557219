// Cuts a module into parts that are compiled when they are needed.
#include "bytes.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// A global, and the globals that it refers to by their place in the list. Mirrored, like `Role`
/// and `Member`, in src/ffi/partition.rs.
struct Node {
  Bytes Name;
  const uint32_t *References;
  uint32_t ReferenceCount, Instructions;
  bool IsImport, IsWeakImport, IsLocal, IsHidden, IsThreadLocal, IsLoaderData, HasFixedContent;
};

enum class Role : uint32_t { Exported, Private, Borrowed };

struct Member {
  Bytes Name;
  Role As;
};
static_assert(sizeof(Node) == 40 && sizeof(Member) == 24);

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

std::vector<GlobalValue *> snapshot(Module &M) {
  std::vector<GlobalValue *> All;
  for (GlobalValue &G : M.global_values())
    All.push_back(&G);
  return All;
}

void declareInstead(GlobalValue &G) {
  Module &M = *G.getParent();
  GlobalValue *Declaration;
  if (auto *Signature = dyn_cast<FunctionType>(G.getValueType()))
    Declaration =
        Function::Create(Signature, GlobalValue::ExternalLinkage, G.getAddressSpace(), "", &M);
  else
    Declaration =
        new GlobalVariable(M, G.getValueType(), false, GlobalValue::ExternalLinkage, nullptr, "",
                           nullptr, GlobalValue::NotThreadLocal, G.getAddressSpace());
  Declaration->takeName(&G);
  G.replaceAllUsesWith(Declaration);
  G.eraseFromParent();
}

/// Turns all but the members of a module whose bodies have not been read into declarations.
void keepOnly(Module *M, ArrayRef<Member> Members) {
  DenseMap<GlobalValue *, Role> Roles;
  for (const Member &Kept : Members)
    Roles[M->getNamedValue(Kept.Name.str())] = Kept.As;
  for (GlobalValue *G : snapshot(*M)) {
    auto Found = Roles.find(G);
    if (Found != Roles.end()) {
      if (Found->second == Role::Borrowed)
        G->setLinkage(GlobalValue::AvailableExternallyLinkage);
      else if (Found->second == Role::Private)
        G->setLinkage(GlobalValue::InternalLinkage);
    } else if (G->hasAppendingLinkage()) {
      G->eraseFromParent();
    } else if (isa<GlobalAlias, GlobalIFunc>(G)) {
      declareInstead(*G);
    } else if (!G->isDeclaration()) {
      if (auto *F = dyn_cast<Function>(G))
        F->deleteBody();
      else
        cast<GlobalVariable>(G)->setInitializer(nullptr);
      G->setLinkage(GlobalValue::ExternalLinkage);
    }
  }
}

/// Thousands of them would slow every pass.
void dropUnusedDeclarations(Module *M) {
  for (GlobalValue *G : snapshot(*M))
    if (G->isDeclaration()) {
      G->removeDeadConstantUsers();
      if (G->use_empty())
        G->eraseFromParent();
    }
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

extern "C" Module *orcjit_shim_read_part(LLVMContext *Context, Bytes Bitcode, const Member *Members,
                                         size_t Count, Sink Failure) {
  auto M = getLazyBitcodeModule(MemoryBufferRef(Bitcode.str(), ""), *Context);
  if (M)
    keepOnly(M->get(), ArrayRef(Members, Count));
  if (Error E = M ? (*M)->materializeAll() : M.takeError()) {
    Failure.fail(std::move(E));
    return nullptr;
  }
  dropUnusedDeclarations(M->get());
  return M->release();
}
