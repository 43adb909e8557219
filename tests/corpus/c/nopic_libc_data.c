// FLAGS: -O2 -fno-pic
// Non-PIC IR marks libc's data dso_local; in a JIT it may be more than 2 GiB away.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
extern char **environ;
static const char *const names[] = {"pear", "apple", "fig"};
int (*volatile cmp)(const char *, const char *);
int main(void) {
  fputs("to stdout\n", stdout);
  fprintf(stdout, "%d %d optind %d\n", fileno(stdin), fileno(stderr), optind);
  setenv("CORPUS_KEY", "v", 1);
  int found = 0;
  for (char **e = environ; *e; e++)
    found += !strcmp(*e, "CORPUS_KEY=v");
  cmp = strcmp;
  for (int i = 0; i < 3; i++)
    printf("%s %d\n", names[i], cmp(names[i], "fig") > 0);
  printf("found %d\n", found);
  return fflush(stdout);
}
