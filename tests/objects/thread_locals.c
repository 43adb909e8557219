// Native thread-locals of every kind. `check` returns the line of the first that is wrong, or 0. It must be
// a thread's first use of them. With -DOTHER, this is a second input, which may be an object or IR.
#define HIDDEN __attribute__((visibility("hidden")))
#define REQUIRE(condition) if (!(condition)) return __LINE__

#ifdef OTHER
__thread long shared = 7;
HIDDEN __thread long hidden = 8, hidden_zero;
__thread long overridden = 9;
extern __thread long counter;
static __thread long own = 10;

long bump(void) { return ++counter + ++hidden + ++shared + ++own; }
long *hidden_address(void) { return &hidden; }
#else
extern __thread long shared;
extern HIDDEN __thread long hidden, hidden_zero;
HIDDEN __attribute__((weak)) __thread long overridden = 1;
__thread long counter = 1;
long bump(void), *hidden_address(void);

static const char word[] = "word";
static __thread const char *volatile pointer = word + 1;
static __thread volatile char first = 2, zeroes[70000], last = 3;
static __thread volatile char aligned[3] __attribute__((aligned(4096))) = {4, 5, 6};
__thread long mixer;

// The arguments are live in registers across the thread's first access, which allocates.
__attribute__((noinline)) double mix(long a, long b, long c, long d, long e, long f, double u, double v,
                                     double w, double x, double y, double z) {
  long n = ++*(volatile long *)&mixer;
  return ((((((a * n + b) * n + c) * n + d) * n + e) * n + f) * u + v * n) * w + x * n + y * n + z * n;
}
double (*volatile mix_pointer)(long, long, long, long, long, long, double, double, double, double, double,
                               double) = mix;

long check(void) {
  REQUIRE(mix_pointer(1, 2, 3, 4, 5, 6, 2, 3, 4, 5, 6, 7) == 198);
  REQUIRE(*pointer == 'o' && first == 2 && last == 3 && zeroes[0] == 0 && zeroes[69999] == 0);
  volatile char *volatile where = aligned;
  REQUIRE((unsigned long)where % 4096 == 0 && aligned[2] == 6);
  REQUIRE(counter == 1 && shared == 7 && hidden == 8 && hidden_zero == 0 && overridden == 9);
  REQUIRE(bump() == 30 && counter == 2 && shared == 8 && hidden == 9 && hidden_address() == &hidden);
  pointer++, first++, last++, zeroes[0]++, zeroes[69999]++, aligned[2]++, hidden_zero++, overridden++;
  REQUIRE(*pointer == 'r' && first == 3 && last == 4 && zeroes[69999] == 1 && aligned[2] == 7);
  return 0;
}
#endif
