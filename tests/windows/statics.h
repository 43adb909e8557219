// Each file that includes this has its own copy of every initialiser.
#include <cstdio>

struct Say {
  const char *text;
  ~Say() { std::puts(text); }
};

inline int &count() {
  static int value;
  return value;
}
template <class T> struct Once {
  static inline int runs = ++count();
};
inline int once = ++count();

extern int shared;
void fail();
