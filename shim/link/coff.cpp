// What link.exe does for a DLL and JITLink leaves undone: thunks for imports, the order of grouped
// sections, and an image base.
#include "coff.h"

#include <map>
#include <set>

using namespace llvm;
using namespace llvm::jitlink;
using namespace orcjit;

namespace {
enum class Use { Branch, Address, Other };

/// COFF has one relocation for all that is relative to RIP, so only the instruction tells them
/// apart. The byte before an operand's displacement is its ModRM, which no branch's opcode equals.
Use classify(ArrayRef<char> Code, uint32_t Offset) {
  auto Before = [&](uint32_t Distance) {
    return Distance <= Offset ? uint8_t(Code[Offset - Distance]) : 0;
  };
  if (Before(1) == 0xe8 || Before(1) == 0xe9 || (Before(2) == 0x0f && (Before(1) & 0xf0) == 0x80))
    return Use::Branch;
  bool IsLea = (Before(1) & 0xc7) == 0x05 && Before(2) == 0x8d && (Before(3) & 0xf8) == 0x48;
  bool IsVpermb = Before(6) == 0x62 && (Before(5) & 7) == 2 && (Before(4) & 7) == 5;
  return IsLea && !IsVpermb ? Use::Address : Use::Other;
}

/// Sends calls, exception handlers and taken addresses through slots. A direct access to data
/// cannot be rewritten, and fails to link if the data is far.
void reachImports(Graph &Unit) {
  LinkGraph &G = *Unit.G;
  DenseMap<std::pair<Symbol *, int64_t>, Symbol *> Slots, Thunks;
  auto Slot = [&](const Edge &E) {
    Symbol *&Known = Slots[{&E.getTarget(), E.getAddend()}];
    return Known ? Known : Known = &coff::slotFor(G, E.getTarget(), E.getAddend());
  };
  auto Thunk = [&](const Edge &E) {
    Symbol *&Known = Thunks[{&E.getTarget(), E.getAddend()}];
    if (!Known)
      Known = &x86_64::createAnonymousPointerJumpStub(
          G, sectionLike(G, "$thunks", orc::MemProt::Read | orc::MemProt::Exec), *Slot(E));
    return Known;
  };
  for (Block *B : std::vector<Block *>(G.blocks().begin(), G.blocks().end())) {
    const Section &S = B->getSection();
    bool IsCode = (S.getMemProt() & orc::MemProt::Exec) != orc::MemProt::None;
    for (Edge &E : B->edges()) {
      if (!E.getTarget().isExternal() || &E.getTarget() == Unit.ImageBase)
        continue;
      Use How = Use::Other;
      if (E.getKind() == x86_64::PCRel32 && IsCode)
        How = classify(B->getContent(), E.getOffset());
      // The imports of exception tables are all functions: personalities, destructors and copy
      // constructors.
      else if (E.getKind() == coff::ImageRelative && S.getName().starts_with(".xdata"))
        How = Use::Branch;
      if (How == Use::Other)
        continue;
      // `lea` of the symbol becomes `mov` from its slot.
      if (How == Use::Address)
        B->getMutableContent(G)[E.getOffset() - 2] = char(0x8b);
      E.setTarget(How == Use::Branch ? *Thunk(E) : *Slot(E));
      E.setAddend(0);
    }
  }
}

/// The sections `name$suffix` lie together in the order of their suffixes, so that code can walk
/// from a marker in the first to one in the last. `.CRT` is split by table, since Rust tells its
/// tables apart by name.
Error joinGroups(LinkGraph &G) {
  joinSections(G);
  std::map<StringRef, Section *> ByName;
  for (Section &S : G.sections())
    if (size_t Dollar = S.getName().find('$'); Dollar != 0 && Dollar != StringRef::npos)
      ByName[S.getName()] = &S;
  uint64_t Next = uint64_t(1) << 62;
  std::set<StringRef> Groups;
  for (auto [Name, S] : ByName) {
    for (Block *B : blocksInOrder(*S)) {
      B->setAddress(orc::ExecutorAddr(alignToBlock(Next, *B)));
      Next = B->getAddress().getValue() + B->getSize() + 1;
    }
    StringRef Group = Name.starts_with(".CRT$") ? Name.take_front(7) : Name.split('$').first;
    G.mergeSections(sectionLike(G, Group, S->getMemProt(), S->getMemLifetime()), *S, true);
    Groups.insert(Group);
  }
  joinSections(G);
  for (StringRef Group : Groups)
    if (Error E = keepTogether(G, *G.findSectionByName(Group)))
      return E;
  return Error::success();
}
} // namespace

Error coff::prepare(Graph &Unit) {
  LinkGraph &G = *Unit.G;
  for (Symbol *S : G.external_symbols())
    if (nameOf(*S) == ImageBaseName)
      Unit.ImageBase = S;
  reachImports(Unit);
  unlistLostSections(Unit);
  if (Unit.ImageBase) {
    G.makeAbsolute(*Unit.ImageBase, orc::ExecutorAddr());
    Unit.ImageBase->setLive(true);
  }
  return joinGroups(G);
}

void coff::setImageBase(LinkGraph &G, Graph &Unit, uint64_t Base) {
  if (Unit.ImageBase)
    Unit.ImageBase->getAddressable().setAddress(orc::ExecutorAddr(Base));
  for (Block *B : G.blocks())
    for (Edge &E : B->edges())
      if (E.getKind() == ImageRelative) {
        E.setKind(x86_64::Pointer32);
        E.setAddend(E.getAddend() - Base);
      }
}
