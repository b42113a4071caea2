// ReLU, its gradient, and addition.

struct Relu {
  static constexpr bool kReadsB = false;
  template <class T>
  DEVICE static T apply(T x, T) {
    return order_of(x) > 0 || x != x ? x : T(0);  // -0 becomes +0
  }
};

struct ReluGrad {
  static constexpr bool kReadsB = true;
  template <class T>
  DEVICE static T apply(T grad, T x) {
    return order_of(x) > 0 && x == x ? grad : T(0);
  }
};

struct Add {
  static constexpr bool kReadsB = true;
  template <class T>
  DEVICE static T apply(T a, T b) {
    return a + b;
  }
};

// Reads V numbers from `first` on, and wraps around to the start of the array at `size`.
template <class T, int V>
DEVICE Pack<T, V> read_pack(const T* array, Index first, Index size) {
  if (Count(array + first) % 16 == 0 && first + V <= size)
    return *reinterpret_cast<const Pack<T, V>*>(array + first);
  Pack<T, V> pack;
  UNROLL for (int v = 0; v < V; ++v) {
    pack.at[v] = array[first];
    first = first + 1 == size ? 0 : first + 1;
  }
  return pack;
}

// `out` is `a`, is `b`, or overlaps neither. b repeats after `b_size`. Packs are aligned in `out`.
template <class Op, class T>
KERNEL map(const T* a, const T* b, T* out, Index size, Index b_size) {
  constexpr int V = 16 / sizeof(T);
  const Index gap = -Count(out) % 16 / sizeof(T), head = gap < size ? gap : size;
  const Index packs = (size - head) / V;
  const auto in_b = [=](Index i) { return i < b_size ? i : i % b_size; };
  FOR_EACH(pack, packs) {
    const Index i = head + pack * V;
    Pack<T, V> x = read_pack<T, V>(a, i, size);
    const Pack<T, V> y = Op::kReadsB ? read_pack<T, V>(b, in_b(i), b_size) : x;
    UNROLL for (int v = 0; v < V; ++v) x.at[v] = Op::apply(x.at[v], y.at[v]);
    *reinterpret_cast<Pack<T, V>*>(out + i) = x;
  }
  FOR_EACH(edge, size - packs * V) {
    const Index i = edge < head ? edge : edge + packs * V;
    out[i] = Op::apply(a[i], b[in_b(i)]);
  }
}
