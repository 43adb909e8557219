// The attributes that the baseline code generator knows. They are listed by name, since each
// release of LLVM has others.
#include "decoder.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InstIterator.h"

#include <bitset>

namespace orcjit::decode {
namespace {
/// `List` has a space before and after each name.
bool isListed(std::string_view List, std::string_view Name) {
  if (Name.empty() || Name.find(' ') != Name.npos)
    return false;
  for (size_t At = List.find(Name); At != List.npos; At = List.find(Name, At + 1))
    if (List[At - 1] == ' ' && List[At + Name.size()] == ' ')
      return true;
  return false;
}

/// A list of attributes that are not strings, by kind.
struct Kinds : std::bitset<llvm::Attribute::EndAttrKinds> {
  explicit Kinds(llvm::StringRef List) {
    for (llvm::StringRef Name : llvm::split(List, ' '))
      set(llvm::Attribute::getAttrKindFromName(Name));
  }
};

/// These only inform the optimiser, or ask for what the generator does anyway. A function's CPU and
/// its stack protector are looked at separately.
constexpr llvm::StringLiteral ForFunctions =
    " allockind allocsize alwaysinline builtin cold convergent denormal_fpenv "
    "disable_sanitizer_instrumentation hot inlinehint memory minsize mustprogress nobuiltin "
    "nocallback nocf_check nocreateundeforpoison nodivergencesource noduplicate nofree noinline "
    "nomerge nonlazybind nooutline noprofile norecurse noredzone noreturn nosanitize_bounds "
    "nosanitize_coverage nosync nounwind null_pointer_is_valid optdebug optforfuzzing optnone "
    "optsize returns_twice sanitize_address sanitize_memory sanitize_thread skipprofile "
    "speculatable ssp sspstrong uwtable vscale_range willreturn ";
constexpr llvm::StringLiteral TextForFunctions =
    " alloc-family alloc-variant-zeroed approx-func-fp-math correctly-rounded-divide-sqrt-fp-math "
    "denormal-fp-math denormal-fp-math-f32 disable-tail-calls frame-pointer "
    "function-inline-cost-multiplier less-precise-fpmad "
    "min-legal-vector-width modular-format no-builtins no-frame-pointer-elim "
    "no-frame-pointer-elim-non-leaf no-infs-fp-math no-jump-tables no-nans-fp-math "
    "no-signed-zeros-fp-math no-trapping-math prefer-vector-width stack-protector-buffer-size "
    "target-cpu target-features tune-cpu unsafe-fp-math ";
/// The generator probes the stack inline, which is what `prepare` turns these into.
constexpr llvm::StringLiteral StackProbes =
    " inline-asm __zig_probe_stack __rust_probestack __chkstk_darwin ___chkstk_darwin ";
constexpr llvm::StringLiteral ForValues =
    " align allocalign allocptr captures dead_on_return dead_on_unwind dereferenceable "
    "dereferenceable_or_null immarg initializes noalias nocapture noext nofpclass nofree nonnull "
    "noundef range readnone readonly returned writable writeonly ";

bool holdsArray(const llvm::Type *T) {
  return T->isArrayTy() || llvm::any_of(T->subtypes(), holdsArray);
}
} // namespace

bool isIgnorable(llvm::Attribute A) {
  static const Kinds Ignorable(ForFunctions);
  if (!A.isStringAttribute())
    return Ignorable[A.getKindAsEnum()];
  llvm::StringRef Key = A.getKindAsString(), Value = A.getValueAsString();
  if (Key == "probe-stack")
    return isListed(StackProbes, Value);
  if (isListed(" branch-target-enforcement sign-return-address use-soft-float ", Key))
    return Value == "false" || Value == "none";
  return isListed(TextForFunctions, Key) || Key.starts_with("no-builtin-");
}

bool isIgnorableByCallers(llvm::Attribute A) {
  // These ask for a diagnostic, or for SME's state to be changed around the call.
  llvm::StringRef Key = A.isStringAttribute() ? A.getKindAsString() : "";
  return !Key.starts_with("dontcall") && !Key.starts_with("aarch64_");
}

std::optional<uint8_t> passingOf(llvm::AttributeSet Attributes) {
  using llvm::Attribute;
  static const Kinds Ignorable(ForValues);
  uint8_t Flags = 0;
  for (Attribute A : Attributes) {
    if (A.isStringAttribute())
      return std::nullopt;
    Attribute::AttrKind Kind = A.getKindAsEnum();
    uint8_t Known = Kind == Attribute::SExt             ? SignExtend
                    : Kind == Attribute::ZExt           ? ZeroExtend
                    : Kind == Attribute::ByVal          ? ByValue
                    : Kind == Attribute::StructRet      ? StructReturn
                    : Kind == Attribute::StackAlignment ? StackAligned
                                                        : 0;
    if (!Known && !Ignorable[Kind])
      return std::nullopt;
    Flags |= Known;
  }
  return Flags;
}

bool mayNeedProtector(const llvm::Function &F) {
  using namespace llvm;
  bool IsStrong = F.hasFnAttribute(Attribute::StackProtectStrong);
  if (!IsStrong && !F.hasFnAttribute(Attribute::StackProtect))
    return false;
  return any_of(instructions(F), [&](const llvm::Instruction &I) {
    auto *Alloca = dyn_cast<AllocaInst>(&I);
    auto takesAddress = [&](const User *U) {
      auto *Store = dyn_cast<StoreInst>(U);
      return Store ? Store->getValueOperand() == Alloca
                   : !isa<LoadInst>(U) && !cast<llvm::Instruction>(U)->isLifetimeStartOrEnd();
    };
    return Alloca && (Alloca->isArrayAllocation() || holdsArray(Alloca->getAllocatedType()) ||
                      (IsStrong && any_of(Alloca->users(), takesAddress)));
  });
}

} // namespace orcjit::decode
