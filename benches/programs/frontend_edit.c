// Edit distance: each cell needs the one that was just stored.
static int least(int a, int b) { return a < b ? a : b; }

void run(int *table, const unsigned char *a, const unsigned char *b) {
  int size = 150 + (a[0] & 3);
  for (int i = 0; i < size; i++)
    table[i] = table[i * size] = i;
  for (int i = 1; i < size; i++)
    for (int j = 1; j < size; j++) {
      int gap = least(table[(i - 1) * size + j], table[i * size + j - 1]) + 1;
      table[i * size + j] = least(gap, table[(i - 1) * size + j - 1] + (a[i] != b[j]));
    }
}
