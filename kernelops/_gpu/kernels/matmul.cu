// The product of integers, which cuBLAS does not have. It wraps, and is correct rather than fast.

KERNEL multiply_integers(const Count* a, Index a_matrix, Index a_row, Index a_column,
                         const Count* b, Index b_matrix, Index b_row, Index b_column, Count* out,
                         Index out_matrix, Index count, Index m, Index k, Index n) {
  FOR_EACH(element, count * m * n) {
    const Index matrix = element / (m * n), row = element / n % m, column = element % n;
    const Count *x = a + matrix * a_matrix + row * a_row,
                *y = b + matrix * b_matrix + column * b_column;
    Count sum = 0;
    for (Index i = 0; i < k; ++i) sum += x[i * a_column] * y[i * b_row];
    out[matrix * out_matrix + row * n + column] = sum;
  }
}
