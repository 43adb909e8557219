// A heap sort through checked slices and a comparison that is passed as a pointer.
typedef struct {
  unsigned *items;
  unsigned long length;
} Slice;
typedef int (*Order)(unsigned, unsigned);

static unsigned *at(Slice slice, unsigned long index) {
  if (index >= slice.length)
    __builtin_trap();
  return slice.items + index;
}

static void swap(unsigned *a, unsigned *b) {
  unsigned first = *a;
  *a = *b;
  *b = first;
}

static void sift(Slice heap, unsigned long root, Order before) {
  for (unsigned long child; (child = 2 * root + 1) < heap.length; root = child) {
    child += child + 1 < heap.length && before(*at(heap, child), *at(heap, child + 1));
    if (!before(*at(heap, root), *at(heap, child)))
      return;
    swap(at(heap, root), at(heap, child));
  }
}

static int less(unsigned a, unsigned b) { return a < b; }

void run(unsigned *out, const unsigned *in) {
  Slice all = {out, 20000};
  for (unsigned long i = 0; i < all.length; i++)
    *at(all, i) = (in[i] + i) * 2654435761u;
  for (unsigned long i = all.length / 2; i-- > 0;)
    sift(all, i, less);
  while (all.length > 1) {
    swap(at(all, 0), at(all, all.length - 1));
    all.length--;
    sift(all, 0, less);
  }
}
