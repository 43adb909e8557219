#include "statics.h"

int shared;

void fail() {
  shared = Once<int>::runs + once;
  throw "thrown";
}
