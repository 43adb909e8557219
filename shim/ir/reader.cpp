// Reads, verifies and writes IR. LLVM's usual entry points will not do: they verify a module that
// has debug info as they read it, print to stderr, and abort if it is broken.
#include "../bytes.h"

#include "llvm/AsmParser/LLParser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Bitcode/LLVMBitCodes.h"
#include "llvm/Bitstream/BitstreamReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// Mirrored in src/ffi/reader.rs.
struct ReadRequest {
  /// Replaces the input's layout before any default alignment is taken from it.
  Bytes Layout;
  Sink OriginalLayout;
  Sink Message;
  Sink SourceLine;
  uint32_t Line, Column;
  /// Which of a bitcode file's modules to read, and how many it turns out to have.
  uint32_t Index, Count;
};
static_assert(sizeof(ReadRequest) == 80);

auto layoutOverride(const ReadRequest &R) {
  return [&R](StringRef, StringRef Original) -> std::optional<std::string> {
    R.OriginalLayout.put(Original);
    return R.Layout.str().str();
  };
}

void eraseFlag(Module &M, StringRef Key) {
  NamedMDNode *Flags = M.getModuleFlagsMetadata();
  if (!Flags)
    return;
  SmallVector<MDNode *> Kept;
  for (MDNode *Flag : Flags->operands()) {
    auto *Name =
        Flag->getNumOperands() > 1 ? dyn_cast_or_null<MDString>(Flag->getOperand(1)) : nullptr;
    if (!Name || Name->getString() != Key)
      Kept.push_back(Flag);
  }
  Flags->clearOperands();
  for (MDNode *Flag : Kept)
    Flags->addOperand(Flag);
}
} // namespace

extern "C" Module *orcjit_shim_read_text(LLVMContext *Context, Bytes Text, ReadRequest *R) {
  SourceMgr Sources;
  Sources.setDiagHandler([](const SMDiagnostic &, void *) {});
  auto Buffer = MemoryBuffer::getMemBufferCopy(Text.str());
  StringRef Terminated = Buffer->getBuffer();
  Sources.AddNewSourceBuffer(std::move(Buffer), SMLoc());

  auto M = std::make_unique<Module>("", *Context);
  SMDiagnostic Problem;
  if (!LLParser(Terminated, Sources, Problem, M.get(), nullptr, *Context)
           .Run(/*UpgradeDebugInfo=*/false, layoutOverride(*R)))
    return M.release();
  R->Message.put(Problem.getMessage());
  R->SourceLine.put(Problem.getLineContents());
  R->Line = std::max(Problem.getLineNo(), 1);
  R->Column = std::max(Problem.getColumnNo(), 0);
  return nullptr;
}

/// Reads the globals and leaves function bodies in `Bitcode`, which must outlive the module or
/// the call of `orcjit_shim_finish_bitcode`.
extern "C" Module *orcjit_shim_read_bitcode(LLVMContext *Context, Bytes Bitcode, ReadRequest *R) {
  auto List = getBitcodeModuleList(MemoryBufferRef(Bitcode.str(), ""));
  if (!List || R->Index >= List->size()) {
    R->Message.put(List ? "it holds no module" : toString(List.takeError()));
    return nullptr;
  }
  R->Count = List->size();
  auto M =
      (*List)[R->Index].getLazyModule(*Context, false, false, ParserCallbacks(layoutOverride(*R)));
  if (M)
    return M->release();
  R->Message.fail(M.takeError());
  return nullptr;
}

extern "C" bool orcjit_shim_check_module_flags(const Module *M, Sink Failure);

extern "C" bool orcjit_shim_read_bodies(Module *M, Sink Failure) {
  // Materializing looks a module flag up.
  if (!orcjit_shim_check_module_flags(M, Failure))
    return false;
  if (Error E = M->materializeMetadata())
    return Failure.fail(std::move(E));
  for (Function &F : *M) {
    // A background thread pauses here. See codegen/pause.cpp.
    M->getContext().yield();
    if (Error E = F.materialize())
      return Failure.fail(std::move(E));
  }
  return true;
}

/// Runs the last step of the bitcode reader, which upgrades debug info. If the module has a "Debug
/// Info Version" flag, that step runs the verifier, prints what it finds, and aborts on a broken
/// module. Without the flag it strips debug info, so the flag is erased unless the module is valid
/// and its debug info is wanted.
extern "C" bool orcjit_shim_finish_bitcode(Module *M, bool KeepDebugInfo, Sink Failure) {
  if (!KeepDebugInfo || verifyModule(*M))
    eraseFlag(*M, "Debug Info Version");
  if (Error E = M->materializeAll())
    return Failure.fail(std::move(E));
  return true;
}

/// Writes the producer string, such as `LLVM22.1.8`, if the bitcode has one.
extern "C" void orcjit_shim_bitcode_producer(Bytes Bitcode, Sink Out) {
  if (auto Producer = expectedToOptional(getBitcodeProducerString({Bitcode.str(), ""})))
    Out.put(*Producer);
}

/// Looks for module assembly among the records that precede the globals, where LLVM writes it.
/// Bitcode that cannot be read has none.
extern "C" bool orcjit_shim_bitcode_has_assembly(Bytes Bitcode) {
  constexpr unsigned MagicBits = 32;
  BitstreamCursor Stream(Bitcode.str());
  if (!expectedToOptional(Stream.Read(MagicBits)))
    return false;
  while (auto Entry = expectedToOptional(Stream.advance())) {
    if (Entry->Kind == BitstreamEntry::SubBlock) {
      bool IsModule = Entry->ID == bitc::MODULE_BLOCK_ID;
      if (errorToBool(IsModule ? Stream.EnterSubBlock(Entry->ID) : Stream.SkipBlock()))
        return false;
      continue;
    }
    if (Entry->Kind != BitstreamEntry::Record)
      return false;
    auto Code = expectedToOptional(Stream.skipRecord(Entry->ID));
    if (Code == bitc::MODULE_CODE_ASM)
      return true;
    if (!Code || Code == bitc::MODULE_CODE_GLOBALVAR || Code == bitc::MODULE_CODE_FUNCTION)
      return false;
  }
  return false;
}

extern "C" bool orcjit_shim_has_debug_info(const Module *M) {
  return M->getNamedMetadata("llvm.dbg.cu") ||
         any_of(M->global_objects(),
                [](const GlobalObject &G) { return G.getMetadata(LLVMContext::MD_dbg); });
}

extern "C" bool orcjit_shim_has_current_debug_info(const Module *M) {
  return getDebugMetadataVersionFromModule(*M) == DEBUG_METADATA_VERSION;
}

extern "C" void orcjit_shim_erase_flag(Module *M, Bytes Key) { eraseFlag(*M, Key.str()); }

/// Verifies a module. Broken debug info only sets `BrokenDebugInfo`, since it can be stripped.
extern "C" bool orcjit_shim_verify(const Module *M, bool *BrokenDebugInfo, Sink Failure,
                                   Sink Culprit) {
  if (!verifyModule(*M, nullptr, BrokenDebugInfo))
    return true;
  std::string Reason;
  raw_string_ostream OS(Reason);
  verifyModule(*M, &OS, BrokenDebugInfo);
  for (const Function &F : *M)
    if (!F.isDeclaration() && verifyFunction(F)) {
      Culprit.put(F.getName());
      break;
    }
  return Failure.fail(Reason);
}

/// Writes bitcode without a symbol table. Only linkers read that, and building it would parse the
/// module's assembly.
extern "C" void orcjit_shim_write_bitcode(const Module *M, Sink Out) {
  SmallVector<char, 0> Buffer;
  Buffer.reserve(4096);
  BitcodeWriter Writer(Buffer);
  Writer.writeModule(*M);
  Writer.writeStrtab();
  Out.put(StringRef(Buffer.data(), Buffer.size()));
}
