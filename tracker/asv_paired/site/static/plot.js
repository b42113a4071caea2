// Plotly, in the page's colours.

export const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const colour = (index) => style(`c${index % 8}`);
export const symbol = (index) => ["circle", "square", "diamond", "triangle-up"][index % 4];

/** Plotly reads its labels as markup. */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export function draw(id, traces, { xaxis, yaxis, ...layout }) {
  const axis = ({ title, ...given }) => ({
    gridcolor: style("line"), zeroline: false, automargin: true, title: { text: title, standoff: 10 },
    ...(given.type === "log" && { minorloglabels: "complete" }), ...given,
  });
  return Plotly.newPlot(id, traces, {
    paper_bgcolor: style("page"), plot_bgcolor: style("page"),
    font: { color: style("text"), family: "system-ui, sans-serif", size: 13 },
    margin: { t: 24, r: 12, b: 48, l: 56 }, hovermode: "closest",
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
    xaxis: axis(xaxis), yaxis: axis(yaxis), ...layout,
  }, { responsive: true, displayModeBar: false });
}
