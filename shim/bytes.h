// How bytes cross between Rust and the shim. Mirrored in src/ffi/bytes.rs.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace orcjit {

/// Borrowed bytes.
struct Bytes {
  const char *Data;
  size_t Size;

  static Bytes of(llvm::StringRef S) { return {S.data(), S.size()}; }
  llvm::StringRef str() const { return {Data, Size}; }
};

/// A Rust closure that takes bytes. It may be called any number of times.
struct Sink {
  void *Context;
  void (*Call)(void *, Bytes);

  void put(llvm::StringRef S) const { Call(Context, Bytes::of(S)); }

  /// Reports a failure, and returns false for the caller to return in turn.
  bool fail(llvm::StringRef Message) const {
    put(Message);
    return false;
  }
  bool fail(llvm::Error E) const { return fail(llvm::toString(std::move(E))); }
};

static_assert(sizeof(Bytes) == 16 && sizeof(Sink) == 16);

} // namespace orcjit
