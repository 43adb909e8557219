// Adds to quick code what lets optimised code take over from it, and names that optimised code.
#include "../bytes.h"

#include "llvm/Analysis/CFG.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/DJB.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// The table is a header, a record for each function that counts, and an address for each global.
/// These offsets are mirrored in src/modules/tiers/table.rs.
constexpr uint64_t NotifyOffset = 0, HeaderSize = 32, RecordSize = 32, CountdownOffset = 8;

/// Whether a function may get a prologue and counters. Optimising an `optnone` one gains nothing.
bool canBeSwapped(const Function &F) {
  return !F.isDeclarationForLinker() && !F.hasPrologueData() && !F.hasOptNone() &&
         !F.hasFnAttribute(Attribute::Naked) && F.getAddressSpace() == 0;
}

/// Machine code that jumps to the address in `Slot`, unless that is null. It leaves the stack and
/// the arguments alone, so it suits every calling convention, variadic ones too.
Constant *jumpThrough(Constant *Slot, Function &F, bool IsAArch64) {
  IRBuilder<> Builder(F.getContext());
  auto integer = [&](Constant *C) { return ConstantExpr::getPtrToInt(C, Builder.getInt64Ty()); };
  auto distanceFrom = [&](uint64_t Offset) {
    Constant *Base = ConstantExpr::getAdd(integer(&F), Builder.getInt64(Offset));
    return ConstantExpr::getTrunc(ConstantExpr::getSub(integer(Slot), Base), Builder.getInt32Ty());
  };
  auto bytes = [&](std::initializer_list<uint8_t> Code) {
    return ConstantDataArray::get(F.getContext(), ArrayRef(Code));
  };
  if (IsAArch64) {
    // Any call may pass through a linker's veneer, so x16 and x17 hold nothing here.
    const uint32_t Code[] = {
        0x10000010, // adr   x16, .
        0x98000091, // ldrsw x17, distance
        0xf8716a10, // ldr   x16, [x16, x17]
        0xb4000070, // cbz   x16, body
        0xd61f0200, // br    x16
    };
    return ConstantStruct::getAnon({ConstantDataArray::get(F.getContext(), Code), distanceFrom(0)},
                                   /*Packed=*/true);
  }
  return ConstantStruct::getAnon(
      {
          bytes({0x48, 0x83, 0x3d}),
          distanceFrom(8),
          bytes({0x00}),       // cmp qword ptr [slot], 0
          bytes({0x74, 0x06}), // je  body
          bytes({0xff, 0x25}),
          distanceFrom(16), // jmp qword ptr [slot]
      },
      /*Packed=*/true);
}

/// The place in the entry block at which to count a call. It follows the stores of the arguments,
/// which would otherwise be spilled as well, and all `alloca`s that are part of the fixed frame.
Instruction *afterFrameSetup(Function &F) {
  BasicBlock &Entry = F.getEntryBlock();
  Instruction &Place = *find_if(Entry, [](Instruction &I) {
    return !isa<AllocaInst, StoreInst>(I) && !I.isLifetimeStartOrEnd();
  });
  for (Instruction &I : make_early_inc_range(make_range(Place.getIterator(), Entry.end())))
    if (auto *Alloca = dyn_cast<AllocaInst>(&I); Alloca && Alloca->isStaticAlloca())
      Alloca->moveBefore(Entry, Place.getIterator());
  return &Place;
}

/// The places at which `F` counts: its entry, and the head of each loop.
SmallVector<Instruction *> countingPlaces(Function &F) {
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> BackEdges;
  FindFunctionBackedges(F, BackEdges);
  SmallSetVector<BasicBlock *, 8> Heads;
  for (auto [From, Head] : BackEdges)
    Heads.insert(const_cast<BasicBlock *>(Head));
  // A call in one of Windows' funclets would have to name its pad. Handlers are not where time
  // goes.
  if (F.hasPersonalityFn() && isScopedEHPersonality(classifyEHPersonality(F.getPersonalityFn()))) {
    auto Funclets = colorEHFunclets(F);
    Heads.remove_if([&](BasicBlock *Head) {
      return Funclets[Head].size() != 1 || !Funclets[Head].front()->isEntryBlock();
    });
  }
  SmallVector<Instruction *> Places;
  // `llvm.localescape` must stay in the entry block, and its function is never optimised.
  if (any_of(F.getEntryBlock(), [](Instruction &I) {
        auto *Call = dyn_cast<IntrinsicInst>(&I);
        return Call && Call->getIntrinsicID() == Intrinsic::localescape;
      }))
    return Places;
  Places.push_back(afterFrameSetup(F));
  for (BasicBlock *Head : Heads)
    Places.push_back(&*Head->getFirstInsertionPt());
  return Places;
}

/// Moves a function away from the start of its page, by a distance that follows from its name. Each
/// hot function is an image of its own, so all would compete for the same few sets of the
/// instruction cache.
void stagger(Function &F) {
  constexpr uint64_t CacheLine = 64, Lines = 56;
  uint64_t Size = djbHash(F.getName()) % Lines * CacheLine;
  if (Size > 0 && !F.hasPrefixData() && F.getAlign().valueOrOne() <= CacheLine)
    F.setPrefixData(Constant::getNullValue(ArrayType::get(Type::getInt8Ty(F.getContext()), Size)));
}

class Instrumenter {
  IRBuilder<> Builder;
  GlobalVariable &Table;

  Constant *at(uint64_t Offset) {
    return cast<Constant>(Builder.CreateConstGEP1_64(Builder.getInt8Ty(), &Table, Offset));
  }

  /// Counts down, and calls `notify(table, record)` below zero. Threads may lose each other's
  /// counts. The accesses are volatile and not atomic, since FastISel selects no atomic one.
  void count(Instruction *Place, uint64_t Record) {
    BasicBlock *Before = Place->getParent();
    BasicBlock *After = Before->splitBasicBlock(Place->getIterator());
    auto *Hot = BasicBlock::Create(Builder.getContext(), "", Before->getParent());
    Before->getTerminator()->eraseFromParent();
    Builder.SetInsertPoint(Before);
    Constant *Countdown = at(Record + CountdownOffset);
    Value *Left = Builder.CreateLoad(Builder.getInt64Ty(), Countdown, /*isVolatile=*/true);
    Left = Builder.CreateSub(Left, Builder.getInt64(1));
    Builder.CreateStore(Left, Countdown, /*isVolatile=*/true);
    Builder.CreateCondBr(Builder.CreateICmpSLT(Left, Builder.getInt64(0)), Hot, After);

    Builder.SetInsertPoint(Hot);
    Type *Pointer = Builder.getPtrTy();
    Builder.CreateCall(FunctionType::get(Builder.getVoidTy(), {Pointer, Pointer}, false),
                       Builder.CreateLoad(Pointer, at(NotifyOffset)), {&Table, at(Record)});
    Builder.CreateBr(After);
  }

public:
  explicit Instrumenter(GlobalVariable &Table) : Builder(Table.getContext()), Table(Table) {}

  void instrument(Function &F, uint64_t Index, bool IsAArch64) {
    uint64_t Record = HeaderSize + Index * RecordSize;
    for (Instruction *Place : countingPlaces(F))
      count(Place, Record);
    F.setPrologueData(jumpThrough(at(Record), F, IsAArch64));
  }
};
} // namespace

/// Adds the table `TableName`, and makes each function count and jump through its record. `Names`
/// are those of the globals in the order of the module's outline. Some may be gone by now.
extern "C" void orcjit_shim_instrument(Module *M, const Bytes *Names, size_t Count,
                                       Bytes TableName) {
  IRBuilder<> Builder(M->getContext());
  Type *Word = Builder.getInt64Ty();
  SmallVector<Function *> Functions;
  std::vector<uint64_t> Words(HeaderSize / 8);
  std::vector<Constant *> Addresses(Count, Builder.getInt64(0));
  for (size_t Node = 0; Node < Count; ++Node) {
    GlobalValue *G = M->getNamedValue(Names[Node].str());
    if (G && G->hasLocalLinkage() && !G->isThreadLocal() && G->getSection() != "llvm.metadata")
      Addresses[Node] = ConstantExpr::getPtrToInt(G, Word);
    if (auto *F = dyn_cast_or_null<Function>(G); F && canBeSwapped(*F)) {
      Functions.push_back(F);
      Words.insert(Words.end(), {0, 0, 0, Node | uint64_t(F->getInstructionCount()) << 32});
    }
  }
  if (Functions.empty())
    return;
  Words[2] = Functions.size();
  Words[3] = Count;
  Constant *Content =
      ConstantStruct::getAnon({ConstantDataArray::get(M->getContext(), Words),
                               ConstantArray::get(ArrayType::get(Word, Count), Addresses)});
  auto *Table = new GlobalVariable(*M, Content->getType(), false, GlobalValue::ExternalLinkage,
                                   Content, TableName.str());
  Table->setVisibility(GlobalValue::HiddenVisibility);
  Table->setAlignment(Align(RecordSize));
  bool IsAArch64 = Triple(M->getTargetTriple()).isAArch64();
  Instrumenter Adder(*Table);
  for (auto [Index, F] : enumerate(Functions))
    Adder.instrument(*F, Index, IsAArch64);
}

/// Adds `Suffix` to the name of each function that a part exports. Calls within the part go to the
/// new definition, and any other use becomes an import of the quick code's address.
extern "C" void orcjit_shim_rename_optimized(Module *M, Bytes Suffix) {
  SmallVector<Function *> Functions;
  for (Function &F : *M)
    if (!F.isDeclarationForLinker() && !F.hasLocalLinkage())
      Functions.push_back(&F);
  for (Function *F : Functions) {
    auto *Entry = Function::Create(F->getFunctionType(), GlobalValue::ExternalLinkage, "", M);
    Entry->setCallingConv(F->getCallingConv());
    Entry->setAttributes(F->getAttributes());
    Entry->takeName(F);
    F->setName(Entry->getName() + Suffix.str());
    F->replaceUsesWithIf(Entry, [&](Use &U) {
      auto *Call = dyn_cast<CallBase>(U.getUser());
      bool NamesItsBody =
          isa<BlockAddress>(U.getUser()) || (Call && Call->getIntrinsicID() == Intrinsic::coro_id);
      return !NamesItsBody && (!Call || !Call->isCallee(&U) || F->isInterposable());
    });
    F->setLinkage(GlobalValue::ExternalLinkage);
  }
  if (Functions.size() == 1)
    stagger(*Functions.front());
}
