// The initialiser is in a COMDAT that is named after the variable. Clang cannot make an object of
// that with -femulated-tls, so this is only run as IR.
#include <cstdio>
#include <thread>

inline int made;
inline thread_local int number = ++made;

int main() {
  std::printf("%d", number);
  std::thread([] { std::printf("%d", number); }).join();
  std::printf("%d\n", number);
}
