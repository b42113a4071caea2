// A flot plugin for asv's graphs: it sets the bars of each series side by side. asv's own choice,
// orderBars, subtracts the first x from the last, which gives NaN where they are text.
$.plot.plugins.push({
  name: "groupedBars",
  init(plot) {
    plot.hooks.processDatapoints.push((_, series, { points, pointsize }) => {
      if (!series.bars.show) return;
      const all = plot.getData();
      const shift = (all.indexOf(series) - (all.length - 1) / 2) * series.bars.barWidth;
      for (let x = 0; x < points.length; x += pointsize) {
        if (points[x] !== null) points[x] += shift;
      }
    });
  },
});
