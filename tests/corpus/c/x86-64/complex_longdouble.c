// FLAGS: -O2 -fPIC
// __mul{s,d,x}c3, __div{s,d,x}c3, __powixf2, __floattixf, libm, and computed goto.
#include <complex.h>
#include <math.h>
#include <stdio.h>
volatile double complex z = 3 + 4 * I, w = 1 - 2 * I;
volatile float complex f = 2 + I;
volatile long double complex l = 1 + 7 * I;
volatile long double x = 1.0L / 3;
volatile __int128 big = (__int128)1 << 90;
volatile int e = 5;
__attribute__((noinline)) static long vm(const unsigned char *pc) {
  static void *const ops[] = {&&inc, &&dbl, &&neg, &&halt};
  long a = 0;
  goto *ops[*pc++];
inc:
  a++;
  goto *ops[*pc++];
dbl:
  a *= 2;
  goto *ops[*pc++];
neg:
  a = -a;
  goto *ops[*pc++];
halt:
  return a;
}
unsigned char prog[] = {0, 1, 1, 0, 2, 1, 0, 3};
int main(void) {
  double complex a = z * w, b = z / w;
  float complex c = f * f / (f + 1);
  long double complex d = l * l / (l - 3);
  printf("%g %g %g %g %.4f %.4f %.12Lf %.12Lf\n", creal(a), cimag(a), creal(b), cimag(b), crealf(c),
         cimagf(c), creall(d), cimagl(d));
  printf("%.19Lf %.15Lf %.0Lf %.10Lf %g\n", x, __builtin_powil(x, e), (long double)big, expl(x),
         cabs(z));
  printf("vm %ld\n", vm(prog));
}
