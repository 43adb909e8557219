// Readies a module to be cut into parts, which are compiled apart from each other.
#include "../bytes.h"
#include "../link/linker_names.h"
#include "labels.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// A global, and the indices of the globals that it refers to. Mirrored in src/ffi/partition.rs.
struct GlobalNode {
  Bytes Name;
  const uint32_t *References;
  uint32_t ReferenceCount, Instructions;
  bool IsImport, IsWeakImport, IsLocal, IsHidden, IsThreadLocal, IsLoaderData, HasFixedContent;
  bool IsFunction, IsOnlyCalled, IsAlwaysInline, IsDiscardable, IsTied, HoldsLabels, IsPinned;
};
static_assert(sizeof(GlobalNode) == 48);

/// Whether inline assembly may define a symbol or a macro for another function's, or name one of
/// the module's local symbols. Either only works within one object.
bool sharesSymbols(StringRef Text, const Module &M) {
  auto isInWord = [](char C) { return isAlnum(C) || C == '_' || C == '.' || C == '%'; };
  while (!(Text = Text.drop_until(isInWord)).empty()) {
    StringRef Word = Text.take_while(isInWord);
    Text = Text.drop_front(Word.size());
    bool IsLabel = Text.starts_with(":") && !isDigit(Word[0]) && Word[0] != '%';
    // Mach-O's symbols have an underscore that the IR's names lack.
    auto isLocal = [&](StringRef Name) {
      const GlobalValue *G = M.getNamedValue(Name);
      return G && G->hasLocalLinkage();
    };
    if (IsLabel || isLocal(Word) || (Word[0] == '_' && isLocal(Word.drop_front())) ||
        is_contained({".macro", ".set", ".equ", ".section", ".pushsection", ".comm"}, Word))
      return true;
  }
  return false;
}

/// Whether an instruction shares symbols that are not the IR's globals with other functions.
bool pinsItsFunction(const Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (auto *Assembly = Call ? dyn_cast<InlineAsm>(Call->getCalledOperand()) : nullptr)
    return sharesSymbols(Assembly->getAsmString(), *I.getModule());
  return Call &&
         is_contained({Intrinsic::localescape, Intrinsic::localrecover}, Call->getIntrinsicID());
}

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
  bool follow(const GlobalValue &Owner, const User &From, SmallPtrSetImpl<const Value *> &Seen,
              std::vector<uint32_t> &Out) {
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
          if (&Owner != Label->getFunction() || !isa<Instruction>(From)) {
            IsRelative = true;
            (isa<GlobalVariable>(Owner) ? LabelTables : Pinned).insert(&Owner);
          }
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
  /// Those of the tables that hold the addresses of labels.
  DenseSet<const GlobalValue *> LabelTables;
  /// Functions whose code is only right in the same object as the rest of the module.
  DenseSet<const GlobalValue *> Pinned;
  bool NeedsOneObject = false;

  explicit ReferenceGraph(const Module &M) {
    std::vector<const GlobalValue *> Globals;
    for (const GlobalValue &G : M.global_values()) {
      Indices.insert({&G, Indices.size()});
      Globals.push_back(&G);
    }
    References.resize(Indices.size());
    for (const GlobalValue *G : Globals) {
      // A background thread pauses here. See codegen/pause.cpp.
      M.getContext().yield();
      SmallPtrSet<const Value *, 16> Seen;
      std::vector<uint32_t> Out;
      bool IsRelative = !hasUnusedPersonality(*G) && follow(*G, *G, Seen, Out);
      if (auto *F = dyn_cast<Function>(G))
        for (const Instruction &I : instructions(F)) {
          IsRelative |= follow(*G, I, Seen, Out);
          if (pinsItsFunction(I))
            Pinned.insert(G);
        }
      // A later part's link would give such a name a meaning of its own.
      if (any_of(Out, [&](uint32_t Target) {
            return isDefinedByEachLink(Globals[Target]->getName());
          })) {
        Pinned.insert(G);
        NeedsOneObject = true;
      }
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

/// Whether C++'s guard variable lets the initialiser of `Variable` run only once.
bool hasGuard(const GlobalValue &Variable) {
  StringRef Name = Variable.getName();
  std::string Mangled = Name.consume_front("_Z") ? Name.str() : (Twine(Name.size()) + Name).str();
  return Variable.getParent()->getNamedValue("_ZGV" + Mangled);
}

bool isDeduplicated(const GlobalValue &G) {
  return G.hasComdat() && G.getComdat()->getSelectionKind() != Comdat::NoDeduplicate;
}

/// Whether the module keeps a local name for `G`, or none at all.
bool isLocal(const GlobalValue &G) {
  return G.hasLocalLinkage() || (!G.hasName() && !G.isDeclarationForLinker());
}

/// Makes a local global a hidden one, so that other objects can refer to it. src/base/names.rs
/// describes the name.
void promote(GlobalValue &G, StringRef Marker, uint32_t Index) {
  G.setName("_" + GlobalValue::dropLLVMManglingEscape(G.getName()) + Marker + Twine(Index));
  G.setLinkage(GlobalValue::ExternalLinkage);
  G.setVisibility(GlobalValue::HiddenVisibility);
}
} // namespace

/// Whether weak linkage alone would not make one copy of two inputs' COMDATs. A COMDAT may have
/// members that are strong, that differ between copies or that are in a list which the linker
/// gathers, and it may have a constructor.
extern "C" bool orcjit_shim_needs_comdats(Module *M) {
  // On Windows, a module is only divided if it is the only input.
  if (Triple(M->getTargetTriple()).isOSBinFormatCOFF())
    return false;
  for (const GlobalValue &G : M->global_values())
    if (isDeduplicated(G) &&
        (G.hasExternalLinkage() || GlobalValue::isInterposableLinkage(G.getLinkage()) ||
         (G.hasSection() && !G.getSection().starts_with(".text"))))
      return true;
  for (StringRef Name : {"llvm.global_ctors", "llvm.global_dtors"})
    if (auto *List = M->getNamedGlobal(Name); List && List->hasInitializer())
      for (const Value *Entry : List->getInitializer()->operands()) {
        Constant *Data = cast<Constant>(Entry)->getAggregateElement(2);
        auto *Key = Data ? dyn_cast<GlobalValue>(Data->stripPointerCasts()) : nullptr;
        if (Key && !Key->hasLocalLinkage() && !hasGuard(*Key))
          return true;
      }
  return false;
}

/// Lists the globals, and promotes the local ones. Returns false, and changes nothing, if a
/// reference cannot cross objects. With `HasQuickCode` that does not matter, since no part defines
/// variables.
extern "C" bool orcjit_shim_outline(Module *M, Bytes Marker, bool HasQuickCode, void *Context,
                                    void (*OnNode)(void *, const GlobalNode *)) {
  ReferenceGraph Graph(*M);
  if (Graph.NeedsOneObject && !HasQuickCode)
    return false;
  if (HasQuickCode)
    for (const Function &F : *M)
      if (!labelsAreConfined(F))
        Graph.Pinned.insert(&F);
  uint32_t Index = 0;
  for (GlobalValue &G : M->global_values()) {
    bool IsLocal = isLocal(G), IsPinned = Graph.Pinned.contains(&G);
    bool IsDiscardable = G.hasLinkOnceODRLinkage() && G.hasComdat() && !G.use_empty();
    if (IsLocal)
      promote(G, Marker.str(), Index);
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
                 hasFixedContent(G) && !Graph.Tables.contains(&G) && !(IsPinned && HasQuickCode),
                 F != nullptr,
                 F && !F->hasAddressTaken(),
                 F && F->hasFnAttribute(Attribute::AlwaysInline),
                 IsDiscardable,
                 Graph.Tables.contains(&G) || isa<GlobalAlias, GlobalIFunc>(G),
                 Graph.LabelTables.contains(&G),
                 IsPinned};
    OnNode(Context, &N);
  }
  return true;
}

/// Promotes, as an outline would, the local globals that quick code cannot list in its table of
/// addresses: thread-locals, which have no one address, and those with no name to be found by.
extern "C" void orcjit_shim_promote_unlisted(Module *M, Bytes Marker) {
  uint32_t Index = 0;
  for (GlobalValue &G : M->global_values()) {
    if (isLocal(G) && (!G.hasName() || (G.isThreadLocal() && isa<GlobalVariable>(G))))
      promote(G, Marker.str(), Index);
    ++Index;
  }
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

extern "C" size_t orcjit_shim_count_instructions(Module *M) { return M->getInstructionCount(); }
