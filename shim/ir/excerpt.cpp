// Copies some of a module's definitions into a module of their own, or drops all the others. LLVM's
// CloneModule declares every global, so cutting a whole module up with it is quadratic.
#include "../bytes.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// What a definition is to the part that it is in. Mirrored, like `Member`, in src/ffi/excerpt.rs.
enum class Role : uint32_t { Exported, Private, InlineOnly };

struct Member {
  Bytes Name;
  Role As;
};
static_assert(sizeof(Member) == 24);

/// Declares what stands for an alias or an ifunc in a part that does not have it.
GlobalValue *declareIndirect(const GlobalValue &G, Module &To) {
  constexpr auto External = GlobalValue::ExternalLinkage;
  if (auto *Signature = dyn_cast<FunctionType>(G.getValueType()))
    return Function::Create(Signature, External, G.getAddressSpace(), G.getName(), &To);
  return new GlobalVariable(To, G.getValueType(), false, External, nullptr, G.getName(), nullptr,
                            GlobalValue::NotThreadLocal, G.getAddressSpace());
}

/// Copies the members into a module, and declares any other global when a copy first refers to it.
class Excerpt final : ValueMaterializer {
  Module &To;
  ValueToValueMapTy Copies;
  /// Each member or declaration of the source, with its copy, whose content `fill` has yet to map.
  std::vector<std::pair<const GlobalValue *, GlobalValue *>> Unfilled;

  /// Creates a global with the name, type and attributes of `G`, and no body or initializer.
  GlobalValue *createEmptyCopy(const GlobalValue &G, GlobalValue::LinkageTypes Linkage) {
    auto like = [](auto *From, auto *New) -> GlobalValue * {
      New->copyAttributesFrom(From);
      return New;
    };
    unsigned Space = G.getAddressSpace();
    if (auto *F = dyn_cast<Function>(&G))
      return like(F, Function::Create(F->getFunctionType(), Linkage, Space, G.getName(), &To));
    if (auto *V = dyn_cast<GlobalVariable>(&G))
      return like(V, new GlobalVariable(To, V->getValueType(), V->isConstant(), Linkage, nullptr,
                                        G.getName(), nullptr, V->getThreadLocalMode(), Space));
    if (auto *Alias = dyn_cast<GlobalAlias>(&G))
      return like(Alias, GlobalAlias::create(G.getValueType(), Space, Linkage, G.getName(), &To));
    return like(cast<GlobalIFunc>(&G),
                GlobalIFunc::create(G.getValueType(), Space, Linkage, G.getName(), nullptr, &To));
  }

  GlobalValue *declare(const GlobalValue &G) {
    if (G.isDeclaration())
      return Unfilled.emplace_back(&G, createEmptyCopy(G, G.getLinkage())).second;
    constexpr auto External = GlobalValue::ExternalLinkage;
    if (isa<Function, GlobalVariable>(G)) {
      GlobalValue *New = createEmptyCopy(G, External);
      // `copyAttributesFrom` also took the source's personality, prefix and prologue, which a
      // declaration must not have.
      if (auto *F = dyn_cast<Function>(New))
        F->deleteBody();
      return New;
    }
    return declareIndirect(G, To);
  }

  Value *materialize(Value *V) override {
    return isa<GlobalValue>(V) ? declare(*cast<GlobalValue>(V)) : nullptr;
  }

  Constant *map(const Constant *C) { return MapValue(C, Copies, RF_None, nullptr, this); }
  MDNode *map(const MDNode *N) { return MapMetadata(N, Copies, RF_None, nullptr, this); }

  void fill(const GlobalValue &From, GlobalValue &New) {
    if (auto *F = dyn_cast<Function>(&From); F && !F->isDeclaration()) {
      for (auto [Old, Copy] : zip(F->args(), cast<Function>(New).args()))
        Copies[&Old] = &Copy;
      SmallVector<ReturnInst *> Returns;
      CloneFunctionInto(cast<Function>(&New), F, Copies, CloneFunctionChangeType::ClonedModule,
                        Returns, "", nullptr, nullptr, this);
    } else if (auto *Alias = dyn_cast<GlobalAlias>(&From)) {
      cast<GlobalAlias>(New).setAliasee(map(Alias->getAliasee()));
    } else if (auto *IFunc = dyn_cast<GlobalIFunc>(&From)) {
      cast<GlobalIFunc>(New).setResolver(map(IFunc->getResolver()));
    } else {
      if (auto *V = dyn_cast<GlobalVariable>(&From); V && V->hasInitializer())
        cast<GlobalVariable>(New).setInitializer(map(V->getInitializer()));
      SmallVector<std::pair<unsigned, MDNode *>> Attached;
      cast<GlobalObject>(From).getAllMetadata(Attached);
      for (auto [Kind, Node] : Attached)
        cast<GlobalObject>(New).addMetadata(Kind, *map(Node));
    }
  }

public:
  explicit Excerpt(Module &To) : To(To) {}

  /// The copy or the declaration that stands for a global, if the excerpt has one.
  GlobalValue *copyOf(const GlobalValue &G) const {
    return cast_or_null<GlobalValue>(Copies.lookup(&G));
  }

  Error take(Module &From, ArrayRef<GlobalValue *> Members) {
    To.setSourceFileName(From.getSourceFileName());
    To.setTargetTriple(From.getTargetTriple());
    To.setDataLayout(From.getDataLayout());
    for (GlobalValue *G : Members) {
      if (Error E = G->materialize())
        return E;
      Copies[G] = Unfilled.emplace_back(G, createEmptyCopy(*G, G->getLinkage())).second;
    }
    // A `blockaddress` can only be mapped once its function has been copied.
    std::stable_partition(Unfilled.begin(), Unfilled.end(),
                          [](auto &Member) { return isa<Function>(Member.first); });
    for (const NamedMDNode &List : From.named_metadata())
      for (const MDNode *Node : List.operands())
        To.getOrInsertNamedMetadata(List.getName())->addOperand(map(Node));
    // `fill` appends to the list, so iterators would not stay valid.
    for (size_t Next = 0; Next < Unfilled.size(); ++Next)
      fill(*Unfilled[Next].first, *Unfilled[Next].second);
    return Error::success();
  }
};

void assignRoles(Module &M, ArrayRef<Member> Members) {
  for (const Member &Kept : Members)
    if (GlobalValue *G = M.getNamedValue(Kept.Name.str()); G && Kept.As != Role::Exported)
      G->setLinkage(Kept.As == Role::InlineOnly ? GlobalValue::AvailableExternallyLinkage
                                                : GlobalValue::InternalLinkage);
}

/// Erases unused declarations. A global that only metadata names would otherwise become an import
/// of the object.
void dropUnusedDeclarations(Module &M) {
  SmallVector<GlobalValue *> Unused;
  for (GlobalValue &G : M.global_values())
    if (G.isDeclaration()) {
      G.removeDeadConstantUsers();
      if (G.use_empty())
        Unused.push_back(&G);
    }
  for (GlobalValue *G : Unused)
    G->eraseFromParent();
}

/// Whether a definition only works in one object with more than those that are `Left`: it takes the
/// address of a label elsewhere, or its assembly may name a local symbol.
bool isTiedToModule(const GlobalValue &G, ArrayRef<GlobalValue *> Left) {
  SmallVector<const User *> Next{&G};
  if (auto *F = dyn_cast<Function>(&G))
    for (const Instruction &I : instructions(F))
      Next.push_back(&I);
  auto namesLocal = [&](StringRef Text) {
    return any_of(G.getParent()->global_values(), [&](const GlobalValue &Other) {
      return Other.hasLocalLinkage() && Other.hasName() &&
             Text.contains(GlobalValue::dropLLVMManglingEscape(Other.getName()));
    });
  };
  // Variables are copied after all functions, so only they can refer to another's labels.
  auto hasLabelsOf = [&](const Function *F) {
    return F == &G || (isa<GlobalVariable>(G) && is_contained(Left, F));
  };
  SmallPtrSet<const Value *, 16> Seen;
  while (!Next.empty())
    for (const Value *V : Next.pop_back_val()->operand_values()) {
      if (!isa_and_nonnull<Constant, InlineAsm>(V) || isa<GlobalValue>(V) || !Seen.insert(V).second)
        continue;
      auto *Label = dyn_cast<BlockAddress>(V);
      auto *Assembly = dyn_cast<InlineAsm>(V);
      if (Label ? !hasLabelsOf(Label->getFunction())
                : Assembly && namesLocal(Assembly->getAsmString()))
        return true;
      if (!Label && !Assembly)
        Next.push_back(cast<User>(V));
    }
  return false;
}
} // namespace

/// What the baseline code generator has done with a global. Mirrored in src/ffi/decoded.rs.
enum class Fate : uint8_t { Taken, Left, LeftAndUsed };

/// Copies the globals that the baseline code generator has left into a new module in the same
/// context. `Fates` has an entry for each global. A local one that both objects know is renamed as
/// src/base/names.rs describes, and `Promoted` is set for it. Returns null if the two cannot be
/// apart.
extern "C" Module *orcjit_shim_remainder(Module *From, const Fate *Fates, Bytes Marker,
                                         bool *Promoted) {
  std::vector<GlobalValue *> Left;
  for (auto [Index, G] : enumerate(From->global_values()))
    if (Fates[Index] != Fate::Taken)
      Left.push_back(&G);
  if (any_of(Left, [&](GlobalValue *G) { return isTiedToModule(*G, Left); }))
    return nullptr;
  auto To = std::make_unique<Module>("", From->getContext());
  Excerpt Copier(*To);
  if (errorToBool(Copier.take(*From, Left)))
    return nullptr;
  for (auto [Index, G] : enumerate(From->global_values())) {
    bool IsLocal = G.hasLocalLinkage() || (!G.hasName() && !G.isDeclarationForLinker());
    GlobalValue *Copy = IsLocal && Fates[Index] != Fate::Left ? Copier.copyOf(G) : nullptr;
    if ((Promoted[Index] = Copy)) {
      Copy->setName("_" + GlobalValue::dropLLVMManglingEscape(G.getName()) + Marker.str() +
                    Twine(Index));
      Copy->setLinkage(GlobalValue::ExternalLinkage);
      Copy->setVisibility(GlobalValue::HiddenVisibility);
    }
  }
  dropUnusedDeclarations(*To);
  return To.release();
}

/// Reads the globals of our own bitcode, which must outlive the module, and no function's body.
extern "C" Module *orcjit_shim_open(LLVMContext *Context, Bytes Bitcode, Sink Failure) {
  auto M = getLazyBitcodeModule(MemoryBufferRef(Bitcode.str(), ""), *Context);
  if (Error E = M ? (*M)->materializeMetadata() : M.takeError()) {
    Failure.fail(std::move(E));
    return nullptr;
  }
  return M->release();
}

/// Copies `Members` out of `From` into a new module in the same context.
extern "C" Module *orcjit_shim_excerpt(Module *From, const Member *Members, size_t Count,
                                       Sink Failure) {
  auto To = std::make_unique<Module>("", From->getContext());
  std::vector<GlobalValue *> Globals;
  for (const Member &Wanted : ArrayRef(Members, Count))
    if (GlobalValue *G = From->getNamedValue(Wanted.Name.str()))
      Globals.push_back(G);
  if (Error E = Excerpt(*To).take(*From, Globals)) {
    Failure.fail(std::move(E));
    return nullptr;
  }
  assignRoles(*To, ArrayRef(Members, Count));
  dropUnusedDeclarations(*To);
  return To.release();
}

/// Drops every definition of `M` but `Members`, and finishes reading it if it came from `open`.
extern "C" bool orcjit_shim_keep_only(Module *M, const Member *Members, size_t Count,
                                      Sink Failure) {
  DenseSet<const GlobalValue *> Kept;
  for (const Member &Wanted : ArrayRef(Members, Count))
    Kept.insert(M->getNamedValue(Wanted.Name.str()));
  for (Function &F : *M)
    if (!F.isDeclaration() && !Kept.contains(&F))
      F.deleteBody();
  if (Error E = M->materializeAll())
    return Failure.fail(std::move(E));

  SmallVector<GlobalValue *> Indirect;
  for (GlobalValue &G : M->global_values()) {
    if (G.isDeclaration() || Kept.contains(&G))
      continue;
    if (auto *V = dyn_cast<GlobalVariable>(&G)) {
      V->setInitializer(nullptr);
      V->setLinkage(GlobalValue::ExternalLinkage);
      V->clearMetadata();
    } else {
      Indirect.push_back(&G);
    }
  }
  for (GlobalValue *G : Indirect) {
    GlobalValue *Declaration = declareIndirect(*G, *M);
    Declaration->takeName(G);
    G->replaceAllUsesWith(Declaration);
    G->eraseFromParent();
  }
  assignRoles(*M, ArrayRef(Members, Count));
  dropUnusedDeclarations(*M);
  return true;
}
