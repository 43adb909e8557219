enum { N = 128 };

void run(float *restrict out, const float *restrict a, const float *restrict b) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++)
      out[i * N + j] = 0;
    for (int k = 0; k < N; k++)
      for (int j = 0; j < N; j++)
        out[i * N + j] += a[i * N + k] * b[k * N + j];
  }
}
