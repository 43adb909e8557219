// Creates an LLJIT that links with JITLink into our slabs. LLVM's C API can select neither that
// linker nor a memory manager for it.
#include "session.h"
#include "coff.h"
#include "macho.h"

#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"

using namespace llvm;
using namespace llvm::jitlink;
using namespace llvm::orc;
using namespace orcjit;

namespace {
/// Tells the client where everything landed, while the graph still exists.
Error report(LinkGraph &G) {
  const Client &C = ActiveLink::Current->Caller;
  const Graph &Unit = ActiveLink::Current->Unit;
  for (const Ifunc &I : Unit.Ifuncs)
    C.OnIfunc(C.Context, I.Slot->getAddress().getValue(), I.Resolver->getAddress().getValue());
  for (Section &S : G.sections())
    if (SectionRange Range(S); isAllocated(S) && Range.getSize())
      C.OnSection(C.Context, Bytes::of(S.getName()), Range.getStart().getValue(), Range.getSize());
  return Error::success();
}

Error placeImageBase(LinkGraph &G) {
  ActiveLink &Link = *ActiveLink::Current;
  coff::setImageBase(G, Link.Unit, Link.Place.SlabBase - coff::ImageBaseLead);
  return Error::success();
}

class Passes : public ObjectLinkingLayer::Plugin {
public:
  void modifyPassConfig(MaterializationResponsibility &, LinkGraph &G,
                        PassConfiguration &Config) override {
    // These passes split `.eh_frame`, and look for global symbols, of which the graph has none.
    if (ActiveLink::Current->Unit.WholeFdes)
      Config.PrePrunePasses.clear();
    addMachOPasses(G, Config);
    if (coff::is(G))
      Config.PostAllocationPasses.push_back(placeImageBase);
    Config.PostAllocationPasses.push_back(reportSymbols);
    Config.PreFixupPasses.push_back(hideDependencies);
    Config.PostFixupPasses.push_back(report);
  }
  Error notifyFailed(MaterializationResponsibility &) override { return Error::success(); }
  Error notifyRemovingResources(JITDylib &, ResourceKey) override { return Error::success(); }
  void notifyTransferringResources(JITDylib &, ResourceKey, ResourceKey) override {}
};

/// Exists to obtain a MaterializationResponsibility, which linking a graph takes.
class PlaceholderUnit : public MaterializationUnit {
  Session &Owner;

public:
  PlaceholderUnit(SymbolStringPtr Name, Session &Owner)
      : MaterializationUnit(
            Interface({{Name, JITSymbolFlags::MaterializationSideEffectsOnly}}, nullptr)),
        Owner(Owner) {}

  StringRef getName() const override { return "orcjit"; }
  void materialize(std::unique_ptr<MaterializationResponsibility> R) override {
    // These only fail once a module or the session has been removed.
    Owner.Nothing = cantFail(R->delegate({}));
    cantFail(R->notifyEmitted({}));
  }
  void discard(const JITDylib &, const SymbolStringPtr &) override {}
};

void recordFailure(Error E) {
  std::string Reason = toString(std::move(E));
  if (ActiveLink *Link = ActiveLink::Current; Link && Link->Reason.empty()) {
    Link->Failed = true;
    Link->Reason = Reason;
  }
}
} // namespace

extern "C" Session *orcjit_shim_session_new(Bytes TripleName, Bytes Layout, Sink Failure) {
  auto S = std::make_unique<Session>();
  S->Memory = createMemoryManager();
  LLJITBuilder Builder;
  Builder.setJITTargetMachineBuilder(JITTargetMachineBuilder(Triple(TripleName.str())))
      .setDataLayout(DataLayout(Layout.str()))
      .setLinkProcessSymbolsByDefault(false)
      // We run constructors ourselves. LLJIT's default platform misses those in objects, and
      // crashes if a module is removed before the JIT.
      .setPlatformSetUp(setUpInactivePlatform)
      // LLJIT's compile layer is never used. This compiler costs nothing to create, where the
      // default one creates a target machine.
      .setCompileFunctionCreator([](JITTargetMachineBuilder Machine)
                                     -> Expected<std::unique_ptr<IRCompileLayer::IRCompiler>> {
        return std::make_unique<ConcurrentIRCompiler>(std::move(Machine));
      })
      .setObjectLinkingLayerCreator(
          [&S](ExecutionSession &ES, auto &...) -> Expected<std::unique_ptr<ObjectLayer>> {
            auto Layer = std::make_unique<ObjectLinkingLayer>(ES, *S->Memory);
            Layer->addPlugin(std::make_shared<Passes>());
            return std::unique_ptr<ObjectLayer>(std::move(Layer));
          });
  auto Jit = Builder.create();
  if (!Jit) {
    Failure.fail(Jit.takeError());
    return nullptr;
  }
  S->Jit = std::move(*Jit);
  ExecutionSession &ES = S->Jit->getExecutionSession();
  ES.setErrorReporter(recordFailure);

  // The LLJIT has no threads, so the lookup materializes the unit before it returns.
  JITDylib &Library = S->Jit->getMainJITDylib();
  SymbolStringPtr Name = ES.intern("$placeholder");
  cantFail(Library.define(std::make_unique<PlaceholderUnit>(Name, *S)));
  cantFail(ES.lookup({{&Library, JITDylibLookupFlags::MatchAllSymbols}},
                     SymbolLookupSet(Name, orc::SymbolLookupFlags::WeaklyReferencedSymbol)));
  return S.release();
}

extern "C" void orcjit_shim_session_free(Session *S) { delete S; }

/// Links a graph whose imports have their addresses. ORC keeps nothing of it: the graph has no
/// global symbol, and the client owns the memory.
extern "C" bool orcjit_shim_link(Session *S, Graph *Unit, const Client *Caller, Sink Failure) {
  ActiveLink Link(*Caller, *Unit);
  auto Responsibility = S->Nothing->delegate({});
  if (!Responsibility)
    return Failure.fail(Responsibility.takeError());
  static_cast<ObjectLinkingLayer &>(S->Jit->getObjLinkingLayer())
      .emit(std::move(*Responsibility), std::move(Unit->G));
  return Link.Failed ? Failure.fail(Link.Reason) : true;
}
