// Pass rate against cost, and against time.

const plots = [
  {
    title: "Pass rate against cost per trial",
    of: (group) => (group.cost_usd === null ? null : group.cost_usd / (group.started - group.cost_unknown)),
    label: (usd) => "$" + Number(usd.toPrecision(3)),
  },
  {
    title: "Pass rate against median time",
    of: (group) => (group.median_ms === null ? null : group.median_ms / 1000),
    label: (seconds) => Number(seconds.toPrecision(3)) + "s",
  },
];

// Returns round numbers from 0 to at least the largest.
function ticksTo(largest) {
  const rough = (largest || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.floor((largest || 1) / step) + 2 }, (_, i) => i * step);
}

function drawPlot({ title, of, label }, groups) {
  const known = groups.filter((group) => group.ci95 && of(group) !== null);
  if (known.length === 0) return null;
  const [width, height, left, right, top, bottom, lineHeight] = [560, 220, 42, 536, 14, 194, 13];
  const ticks = ticksTo(Math.max(...known.map(of)));
  const x = (value) => left + ((right - left) * value) / ticks.at(-1);
  const y = (rate) => bottom - (bottom - top) * rate;

  const labelled = [];
  const point = (group) => {
    const [cx, cy] = [x(of(group)), y(group.pass_rate)];
    const side = cx > 0.78 * right ? -1 : 1;
    const ends = [cx, cx + side * (10 + 7 * group.provider.length)];
    const box = { from: Math.min(...ends), to: Math.max(...ends), y: cy + 4 };
    while (labelled.some((other) => other.from < box.to && box.from < other.to && Math.abs(other.y - box.y) < lineHeight)) box.y += lineHeight;
    labelled.push(box);
    return shape("g", { class: "point", style: seriesOf(group.provider) },
      shape("title", {}, `${group.provider}: ${group.figures["Pass rate"]}, ${label(of(group))}`),
      shape("line", { x1: cx, x2: cx, y1: y(group.ci95[0]), y2: y(group.ci95[1]) }),
      shape("circle", { cx, cy, r: 6 }),
      shape("text", { x: cx + 10 * side, y: box.y, "text-anchor": side > 0 ? "start" : "end" }, group.provider));
  };
  const missing = groups.filter((group) => !known.includes(group)).map((group) => group.provider);
  return el("figure", { class: "card" },
    el("figcaption", {}, title),
    shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
      [0, 0.25, 0.5, 0.75, 1].map((rate) => [
        shape("line", { class: "rule", x1: left, x2: right, y1: y(rate), y2: y(rate) }),
        shape("text", { x: left - 8, y: y(rate) + 4, "text-anchor": "end" }, 100 * rate + "%"),
      ]),
      ticks.map((tick) => shape("text", { x: x(tick), y: bottom + 18, "text-anchor": "middle" }, label(tick))),
      known.map(point)),
    missing.length > 0 && el("p", { class: "quiet" }, "Not known for " + missing.join(", ") + "."));
}
