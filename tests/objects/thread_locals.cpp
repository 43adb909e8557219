// C++'s thread-locals, with constructors, destructors and COMDATs. With -DOTHER, this is a second input.
inline long made, destroyed;
struct Counted {
  long uses = 0;
  Counted() { made++; }
  ~Counted() { destroyed += uses; }
};
inline thread_local Counted everywhere;
inline long &calls() {
  static thread_local long count = 100;
  return count;
}
extern thread_local Counted once;

#ifdef OTHER
thread_local Counted once;
void other() { everywhere.uses++, calls()++; }
#else
void other();
extern "C" long use() {
  other();
  everywhere.uses++, once.uses++;
  return ++calls();
}
extern "C" long totals() { return 100 * made + destroyed; }
#endif
