// GDB's JIT interface, which LLDB has too. ORC can add to its list, but never removes.
#include "graph.h"

#include "llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h"

#include <map>
#include <mutex>

using namespace llvm;
using namespace llvm::jitlink;
using namespace orcjit;

// A debugger looks for one of each in a binary, so they must be LLVM's.
extern "C" jit_descriptor __jit_debug_descriptor;
extern "C" void __jit_debug_register_code();

namespace {
std::mutex ListLock;

void notify(jit_actions_t Action, jit_code_entry *Entry) {
  __jit_debug_descriptor.relevant_entry = Entry;
  __jit_debug_descriptor.action_flag = Action;
  __jit_debug_register_code();
}
} // namespace

/// `Object` must last until the result is hidden again.
extern "C" jit_code_entry *orcjit_shim_show_to_debugger(Bytes Object) {
  std::lock_guard<std::mutex> Guard(ListLock);
  jit_code_entry *&First = __jit_debug_descriptor.first_entry;
  auto *Entry = new jit_code_entry{First, nullptr, Object.Data, Object.Size};
  if (First)
    First->prev_entry = Entry;
  First = Entry;
  notify(JIT_REGISTER_FN, Entry);
  return Entry;
}

extern "C" void orcjit_shim_hide_from_debugger(jit_code_entry *Entry) {
  std::lock_guard<std::mutex> Guard(ListLock);
  if (Entry->next_entry)
    Entry->next_entry->prev_entry = Entry->prev_entry;
  (Entry->prev_entry ? Entry->prev_entry->next_entry : __jit_debug_descriptor.first_entry) =
      Entry->next_entry;
  notify(JIT_UNREGISTER_FN, Entry);
  delete Entry;
}

/// Defines a symbol at the start of each block that has content, so that the link reports where
/// the objects' sections landed. Its name is `Prefix`, the object's number, a colon, and the
/// block's offset in the object.
extern "C" void orcjit_shim_graph_mark_blocks(Graph *Unit, Bytes Prefix) {
  LinkGraph &G = *Unit->G;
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
