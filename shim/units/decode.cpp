// The decoder for the baseline code generator. Its names would clash with LLVM's in the other
// units.
#include "../decode/attributes.cpp"
#include "../decode/functions.cpp"
#include "../decode/globals.cpp"
