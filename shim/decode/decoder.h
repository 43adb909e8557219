// Describes a valid module in flat arrays, a global at a time, for the baseline code generator.
// Asking the C API about each instruction would take longer than generating its code.
//
// The decoder only reads the module, and uses the target's data layout whatever the module's is. It
// refuses all that it does not positively know. src/ffi/decoded.rs mirrors and documents the types.
#pragma once

#include "../bytes.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

namespace orcjit::decode {

enum class Reason : uint8_t {
  None,
  Type,
  Instruction,
  Intrinsic,
  Assembly,
  Attribute,
  Convention,
  Constant,
  Exceptions,
  Size,
};

enum class GlobalKind : uint8_t { Function, Variable, Alias, Ifunc };
enum class Binding : uint8_t { Import, WeakImport, Local, Strong, Weak, Common, Appending };

struct Global {
  Bytes Name, Section;
  uint64_t Size, Alignment;
  GlobalKind Kind;
  Binding Linkage;
  bool IsHidden, IsThreadLocal, IsConstant, MustBeInlined, HasComdat, HasPlainComdat;
};

enum class OperandKind : uint8_t { Value, Integer, Global, Slot, Block };

enum Flag : uint8_t {
  Float = 1,
  LowHalf = 2,
  SignExtend = 4,
  ZeroExtend = 8,
  ByValue = 16,
  StructReturn = 32,
  Anonymous = 64,
  StackAligned = 128,
};

struct Operand {
  OperandKind Kind;
  uint8_t Bits, Flags, ArrayLength;
  uint32_t Index;
  int64_t Integer;
};

enum class Opcode : uint8_t {
  Add,
  Sub,
  Mul,
  UDiv,
  SDiv,
  URem,
  SRem,
  Shl,
  LShr,
  AShr,
  And,
  Or,
  Xor,
  FAdd,
  FSub,
  FMul,
  FDiv,
  FRem,
  FNeg,
  ICmp,
  FCmp,
  Select,
  Move,
  ZeroResize,
  SignResize,
  FloatResize,
  FPToUI,
  FPToSI,
  UIToFP,
  SIToFP,
  Reinterpret,
  Offset,
  Load,
  Store,
  Alloca,
  Fence,
  CompareExchange,
  Modify,
  VAArg,
  Call,
  Invoke,
  Intrinsic,
  LandingPad,
  Resume,
  Return,
  Jump,
  Branch,
  Switch,
  IndirectBranch,
  Unreachable,
};

enum class Order : uint8_t { Plain, AcquireRelease, Sequential };
enum class Modification : uint8_t {
  Swap,
  Add,
  Sub,
  And,
  Nand,
  Or,
  Xor,
  Max,
  Min,
  UMax,
  UMin,
  FAdd,
  FSub,
};
enum CallFlag : uint8_t { Variadic = 1, Tail = 2, MustTail = 4 };

struct Instruction {
  Opcode Op;
  uint8_t Detail, Results;
  bool Flag;
  uint32_t First, Count;
  int64_t Integer;
};

struct Block {
  uint32_t First, End;
  bool IsAddressTaken, HasPhis;
};

struct Incoming {
  uint32_t From, To;
  Operand Phi, Value;
};

struct Slot {
  uint64_t Size;
  uint32_t Alignment;
  uint8_t Bits;
  bool IsFloat, IsScalar;
};

template <typename T> struct Slice {
  const T *Data;
  size_t Size;
  Slice(const std::vector<T> &V) : Data(V.data()), Size(V.size()) {}
};

struct Body {
  Slice<Operand> Operands;
  Slice<Instruction> Instructions;
  Slice<Block> Blocks;
  Slice<Incoming> Incomings;
  Slice<Slot> Slots;
  Bytes Cpu, Features;
  uint32_t Parameters, Values, Personality;
  bool IsVariadic, CallsSetjmp;
};

struct Reference {
  uint64_t Offset;
  int64_t Addend;
  uint32_t Global, Block;
  bool IsRelative;
};

struct Content {
  Slice<uint8_t> Data;
  Slice<Reference> References;
};

static_assert(sizeof(Global) == 56 && sizeof(Operand) == 16 && sizeof(Instruction) == 24 &&
              sizeof(Block) == 12 && sizeof(Incoming) == 40 && sizeof(Slot) == 16 &&
              sizeof(Body) == 128 && sizeof(Reference) == 32 && sizeof(Content) == 32);

constexpr uint32_t NoIndex = UINT32_MAX;

/// A constant as `Plus - Minus + Addend`. `Plus` is a global or a `blockaddress`.
struct Sum {
  const llvm::Constant *Plus = nullptr, *Minus = nullptr;
  uint64_t Addend = 0;
};

/// A scalar of at most 64 bits within a value.
struct Part {
  uint8_t Bits, Flags;
  uint32_t Offset;
  /// A `<2 x float>`, which the generator takes for a `double`. So it may only be moved.
  bool IsPair = false;
};

/// What the decoders of a module's globals share.
struct ModuleDecoder {
  llvm::DataLayout Layout;
  std::vector<const llvm::GlobalValue *> Values;
  llvm::DenseMap<const llvm::GlobalValue *, uint32_t> Indices;
  std::vector<Global> Globals;
  std::vector<uint8_t> Data;
  std::vector<Reference> References;

  ModuleDecoder(const llvm::Module &M, llvm::StringRef Layout);
  /// Returns false if the constant is not such a sum.
  bool evaluate(const llvm::Constant *C, Sum &Out) const;
  /// Fills `Data` and `References`.
  bool decodeContent(const llvm::GlobalValue &G);

private:
  llvm::DenseMap<const llvm::BasicBlock *, uint32_t> LabelIndices;
  bool write(const llvm::GlobalValue &Owner, const llvm::Constant *C, uint64_t Offset);
  bool refer(const llvm::GlobalValue &Owner, const llvm::Constant *C, uint64_t Offset,
             uint64_t Bits);
};

/// globals.cpp: the bytes that a type takes in memory, or `UINT64_MAX` if that is no modest number.
uint64_t modestSize(const llvm::DataLayout &Layout, llvm::Type *T);

/// attributes.cpp: whether the generator may ignore a function's attribute.
bool isIgnorable(llvm::Attribute A);
/// attributes.cpp: whether a caller may ignore an attribute of its callee.
bool isIgnorableByCallers(llvm::Attribute A);
/// attributes.cpp: the `Flag`s for the attributes of a parameter or a result.
std::optional<uint8_t> passingOf(llvm::AttributeSet Attributes);
/// attributes.cpp: whether a function needs a stack protector, as far as is known without LLVM's
/// analysis.
bool mayNeedProtector(const llvm::Function &F);

} // namespace orcjit::decode
