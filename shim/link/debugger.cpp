// Registers objects with GDB's JIT interface, which LLDB has too.
//
// The interface is one linked list for the whole process, and it defines no lock. LLVM has two
// writers, each with a private mutex of its own: the listener that every MCJIT uses
// (GDBRegistrationListener.cpp), and ORC's debugger support (JITLoaderGDB.cpp). We go through the
// listener, and so share its mutex with inkwell's ExecutionEngine. ORC's writer cannot remove an
// entry, and nobody else can take its mutex, so it races with us just as it does with MCJIT.
#include "graph.h"

#include "llvm/ExecutionEngine/JITEventListener.h"
#include "llvm/Object/ObjectFile.h"

#include <map>

using namespace llvm;
using namespace llvm::jitlink;
using namespace orcjit;

namespace {
/// Hands the listener an object whose section headers already hold their load addresses.
class PlacedObject final : public RuntimeDyld::LoadedObjectInfo {
  mutable object::OwningBinary<object::ObjectFile> Binary;

public:
  /// The base class wants RuntimeDyld's private linker, but only stores the reference. The listener
  /// calls nothing but `getObjectForDebug`, so the reference is never followed.
  explicit PlacedObject(object::OwningBinary<object::ObjectFile> Binary)
      : RuntimeDyld::LoadedObjectInfo(*reinterpret_cast<RuntimeDyldImpl *>(this), {}),
        Binary(std::move(Binary)) {}

  object::OwningBinary<object::ObjectFile>
  getObjectForDebug(const object::ObjectFile &) const override {
    return std::move(Binary);
  }
  std::unique_ptr<llvm::LoadedObjectInfo> clone() const override { return nullptr; }
};
} // namespace

/// Registers a copy of `Object`, and returns its key, or 0 if it cannot be parsed. The key is the
/// copy's address, as MCJIT's keys are, so the two cannot clash.
extern "C" uint64_t orcjit_shim_register_with_debugger(Bytes Object) {
  auto Buffer = MemoryBuffer::getMemBufferCopy(Object.str());
  if (!Buffer)
    return 0;
  auto File = expectedToOptional(object::ObjectFile::createObjectFile(*Buffer));
  if (!File)
    return 0;
  uint64_t Key = reinterpret_cast<uintptr_t>(Buffer->getBufferStart());
  const object::ObjectFile &Parsed = **File;
  PlacedObject Placed({std::move(*File), std::move(Buffer)});
  JITEventListener::createGDBRegistrationListener()->notifyObjectLoaded(Key, Parsed, Placed);
  return Key;
}

extern "C" void orcjit_shim_deregister_from_debugger(uint64_t Key) {
  JITEventListener::createGDBRegistrationListener()->notifyFreeingObject(Key);
}

/// Defines a symbol at the start of each block that has content, so that the link reports where
/// the objects' sections landed. Its name is `Prefix`, the object's number, a colon, and the
/// block's offset in the object.
extern "C" void orcjit_shim_graph_mark_blocks(Graph *Unit, Bytes Prefix) {
  LinkGraph &G = *Unit->G;
  // The tools are only shown ELF, and in COFF a mark would keep a COMDAT that lost.
  if (!G.getTargetTriple().isOSBinFormatELF())
    return;
  // The objects' numbers by the address at which each ends.
  std::map<const char *, uint32_t> Numbers;
  for (uint32_t Number = 0; Number < Unit->Objects.size(); ++Number)
    Numbers[Unit->Objects[Number]->getBufferEnd()] = Number;
  for (Block *B : G.blocks()) {
    if (B->isZeroFill() || !B->getSize() || !isAllocated(B->getSection()) ||
        B->getSection().getName() == ".eh_frame")
      continue;
    auto Holder = Numbers.upper_bound(B->getContent().data());
    if (Holder == Numbers.end())
      continue;
    StringRef Object = Unit->Objects[Holder->second]->getBuffer();
    uint64_t Offset = uintptr_t(B->getContent().data()) - uintptr_t(Object.data());
    if (Offset >= Object.size())
      continue;
    Definition Mark{};
    Mark.Sym = &G.addAnonymousSymbol(*B, 0, 0, false, true);
    Unit->Definitions.insert(
        {keep(G, Prefix.str() + Twine(Holder->second) + ":" + Twine(Offset)), Mark});
  }
}
