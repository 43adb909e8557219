// FLAGS: -O2 -fPIE
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
_Thread_local long mine = 100;
static _Thread_local char scratch[5000];
static __thread int ie __attribute__((tls_model("initial-exec"))) = 7;
static atomic_long total;
static pthread_barrier_t bar;
static long out[6];
__attribute__((noinline)) void bump(long k) {
  mine += k;
  scratch[4999]++;
  ie++;
  atomic_fetch_add(&total, k);
}
static void *work(void *p) {
  long k = (long)p;
  errno = k;
  for (int i = 0; i < 100; i++)
    bump(k);
  pthread_barrier_wait(&bar);
  out[k] = mine * 1000000 + scratch[4999] * 1000 + ie;
  pthread_exit(p);
}
int main(void) {
  pthread_t t[6];
  pthread_barrier_init(&bar, 0, 6);
  for (long i = 0; i < 6; i++)
    pthread_create(&t[i], 0, work, (void *)i);
  for (int i = 0; i < 6; i++) {
    void *r;
    pthread_join(t[i], &r);
    printf("%ld %ld\n", (long)r, out[i]);
  }
  printf("main %ld %d total %ld\n", mine, ie, total);
}
