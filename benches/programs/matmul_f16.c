enum { N = 128 };

void run(_Float16 *restrict out, const _Float16 *restrict a, const _Float16 *restrict b) {
  for (int i = 0; i < N; i++) {
    float row[N] = {0};
    for (int k = 0; k < N; k++)
      for (int j = 0; j < N; j++)
        row[j] += (float)a[i * N + k] * (float)b[k * N + j];
    for (int j = 0; j < N; j++)
      out[i * N + j] = (_Float16)row[j];
  }
}
