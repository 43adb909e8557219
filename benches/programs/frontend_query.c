// A filter and a grouped sum over nullable columns, as a query engine would generate them.
void run(long *totals, const int *prices, const int *amounts, const unsigned char *valid) {
  long matches = 0, total = 0;
  for (int group = 0; group < 16; group++)
    totals[group] = 0;
  for (int row = 0; row < 50000; row++)
    if (prices[row] > 0 && amounts[row] % 3 != 1) {
      matches++;
      total += prices[row] >> 20;
    }
  for (int row = 0; row < 50000; row++) {
    int price = 0, is_null = 1;
    if (!(valid[row / 8] >> row % 8 & 1)) {
      price = prices[row] >> 20;
      is_null = 0;
    }
    if (!is_null)
      totals[amounts[row] >> 19 & 15] += price;
  }
  totals[16] = matches;
  totals[17] = total;
}
