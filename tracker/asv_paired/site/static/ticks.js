// Round values for an axis. Plotly's own would read "5m" beside "10ms", and MB beside MiB.

/** At most `count` of them. Sizes in bytes are round in binary. */
export function ticksOf([low, high], count, { isLog, isBinary }) {
  // Within a factor of 4, a log axis has too few round values, and is nearly linear.
  const isWide = isLog && high / low > 4;
  for (const ticks of isWide ? logarithmic(low, high, isBinary) : linear(low, high, isBinary)) {
    if (ticks.length <= count) return ticks;
  }
}

/** Of an axis of ratios, which are round as factors on either side of 1: 1 / 2 reads "2× faster". */
export function ratioTicksOf([low, high], count, { isLog }) {
  // On a linear axis, round factors would crowd together near 0.
  if (!isLog) return ticksOf([low, high], count, {}).filter((x) => x > 0);
  const side = (from, to, turn) => {
    const room = Math.floor((count * Math.log(to / from)) / Math.log(high / low));
    return room > 0 ? ticksOf([from, to].map(turn).sort((a, b) => a - b), room + 1, { isLog }).map(turn) : [];
  };
  const ticks = [...side(low, Math.min(high, 1), (x) => 1 / x), ...side(Math.max(low, 1), high, (x) => x)];
  return [...ticks.filter((x) => Math.abs(x - 1) > 1e-9), 1].sort((a, b) => a - b);
}

function integers(low, high) {
  const first = Math.ceil(low - 1e-9);
  return Array.from({ length: Math.floor(high + 1e-9) - first + 1 }, (_, i) => first + i);
}

/** Each of these two yields ever fewer ticks. */
function* linear(low, high, isBinary) {
  const [base, mantissas] = isBinary ? [2, [1]] : [10, [1, 2, 5]];
  for (let power = Math.floor(Math.log((high - low) / 20) / Math.log(base)); ; power++) {
    for (const mantissa of mantissas) {
      const step = mantissa * base ** power;
      yield integers(low / step, high / step).map((x) => x * step);
    }
  }
}

function* logarithmic(low, high, isBinary) {
  const base = isBinary ? 2 : 10;
  const powers = integers(Math.log(low) / Math.log(base) - 1, Math.log(high) / Math.log(base));
  const within = (values) => values.filter((x) => low <= x && x <= high);
  for (const mantissas of isBinary ? [] : [[1, 2, 5], [1, 3]]) {
    yield within(powers.flatMap((power) => mantissas.map((x) => x * base ** power)));
  }
  for (let stride = 1; ; stride++) {
    yield within(powers.filter((power) => power % stride === 0).map((power) => base ** power));
  }
}
