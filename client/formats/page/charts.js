// Faults over time, the latency histogram and the heat maps.

const CAUSE_COLOURS = {
  "zero-fill": "#f0953f", "file-cached": "#4c8fe0", cow: "#42b08a", "file-read": "#d9453d", "swap-in": "#9553c9",
  "shared-write": "#d6bb2e", userfaultfd: "#35b5cf", numa: "#e277b0", signal: "#8b4a2f", failed: "#54606f",
};
const SPREAD = "Faults that are alike are spread evenly between the first and the last of them.";
const causeColour = (cause) => CAUSE_COLOURS[cause] ?? "#a3abb9";
const amountText = (value) => (byTime ? duration(value) : brief(value));

// An empty chart in `box`, whose coordinates run from 0 to 1, rightwards and upwards.
function newChart(box, height, left) {
  const width = box.clientWidth || 600;
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" });
  const x = (at) => left + at * (width - left - 24);
  const y = (at) => 8 + (1 - at) * (height - 32);
  box.replaceChildren(svg);
  return {
    width,
    bar(from, to, bottom, top, attributes, title) {
      const size = { x: x(from), y: y(top), width: x(to) - x(from), height: y(bottom) - y(top) };
      svg.append(shape("rect", { ...size, ...attributes }, shape("title", {}, title)));
    },
    across(at, label) {
      svg.append(shape("line", { x1: x(0), x2: x(1), y1: y(at), y2: y(at) }));
      svg.append(shape("text", { x: left - 6, y: y(at) + 4, "text-anchor": "end" }, label));
    },
    below(at, label) {
      svg.append(shape("text", { x: x(at), y: height - 6, "text-anchor": "middle" }, label));
    },
  };
}

// Round values from 0 up to `most`.
function ticks(most, wanted) {
  const power = 10 ** Math.floor(Math.log10(most / wanted));
  const step = [1, 2, 5, 10].find((factor) => most / (factor * power) <= wanted) * power;
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
}

function drawTimeAxis(chart) {
  const length = data.axis.steps * data.axis.step_ns;
  for (const tick of ticks(length, Math.max(chart.width / 110, 2))) chart.below(tick / length, duration(tick));
}

function paintTimeline() {
  const { steps, step_ns: stepNs } = data.axis;
  if (!steps) return byId("timeline").replaceChildren(hint("This profile has no times."));
  const chart = newChart(byId("timeline"), 220, 72);
  const perSecond = (cell) => (cell[byTime ? 3 : 2] * 1e9) / stepNs;
  const heights = new Float64Array(steps);
  const causes = new Map();
  for (const cell of data.timeline) {
    heights[cell[0]] += perSecond(cell);
    causes.set(cell[1], (causes.get(cell[1]) ?? 0) + perSecond(cell));
  }
  const peak = Math.max(1, ...heights);
  const ranked = [...causes.keys()].sort((a, b) => causes.get(b) - causes.get(a));
  for (const tick of ticks(peak, 4)) chart.across(tick / peak, `${amountText(tick)}/s`);
  heights.fill(0);
  for (const cell of ranked.flatMap((cause) => data.timeline.filter(([, its]) => its === cause))) {
    const [step, cause] = cell;
    const bottom = heights[step];
    heights[step] += perSecond(cell);
    chart.bar(step / steps, (step + 0.9) / steps, bottom / peak, heights[step] / peak, { fill: causeColour(cause) },
      `${cause}: ${amountText(perSecond(cell))}/s at ${duration(step * stepNs)}`);
  }
  drawTimeAxis(chart);
  byId("timeline").append(hint(SPREAD + (totals.sampled ? " Causes and times are estimates." : "")));
  byId("legend").replaceChildren(...ranked.map((cause) =>
    element("span", {}, element("i", { style: `background:${causeColour(cause)}` }), cause)));
}

function paintLatency() {
  const bins = data.latencies;
  if (!bins.length) return byId("latency").replaceChildren(hint("These faults were not timed."));
  const chart = newChart(byId("latency"), 220, 56);
  const valueOf = (bin) => (byTime ? bin.time_ns : bin.count);
  const peak = Math.max(1, ...bins.map(valueOf));
  const labelEvery = Math.ceil((bins.length * 75) / chart.width);
  for (const tick of ticks(peak, 4)) chart.across(tick / peak, amountText(tick));
  bins.forEach((bin, index) => {
    const top = bin.count ? Math.max(valueOf(bin) / peak, 0.008) : 0;
    chart.bar((index + 0.05) / bins.length, (index + 0.95) / bins.length, 0, top, { fill: "var(--accent)" },
      `${duration(bin.below_ns / 2)} to ${duration(bin.below_ns)}: ${count(bin.count)} faults, ` +
      duration(bin.time_ns));
    if (index % labelEvery === 0) chart.below(index / bins.length, duration(bin.below_ns / 2));
  });
  const what = byTime ? "Time spent in faults of each length" : "Faults of each length";
  byId("latency").append(hint(what + (totals.sampled ? ", estimated from samples." : ".")));
}

function paintHeatMap() {
  const map = data.heat_maps[byId("mapping").selectedIndex];
  byId("mapping").hidden = !map;
  if (!map) return byId("heat").replaceChildren(hint("This profile has no pages with times."));
  const chart = newChart(byId("heat"), 280, 124);
  const { steps, step_ns: stepNs } = data.axis;
  const bands = Math.max(...map.cells.map(([, band]) => band)) + 1;
  const peak = Math.max(...map.cells.map(([, , faults]) => faults));
  const address = (band) => `0x${(BigInt(map.low) + BigInt(band) * BigInt(map.band_bytes)).toString(16)}`;
  for (const band of new Set([0, 1, 2, 3, 4].map((quarter) => Math.round((bands * quarter) / 4)))) {
    chart.across(band / bands, address(band));
  }
  for (const [step, band, faults] of map.cells) {
    const heat = Math.sqrt(faults / peak);
    chart.bar(step / steps, (step + 1) / steps, band / bands, (band + 1) / bands,
      { fill: `hsl(${48 - 44 * heat} 90% ${82 - 38 * heat}%)`, "shape-rendering": "crispEdges" },
      `${address(band)} at ${duration(step * stepNs)}: ${brief(faults)} ${noun}`);
  }
  drawTimeAxis(chart);
  byId("heat").append(hint(`A cell is ${bytes(map.band_bytes)} by ${duration(stepNs)}; the darkest has ` +
    `${brief(peak)} ${noun}. Between a page's first and last fault, its repeats follow the rate ` +
    "of its whole mapping. Only filters on process, mapping and time apply here."));
  if (map.unlisted) {
    byId("heat").append(element("p", { class: "caveat" },
      `These maps lack ${count(map.unlisted)} faults, whose pages were dropped at faultd's memory cap.`));
  }
}

byId("mapping").append(...data.heat_maps.map((map) => element("option", {},
  `${basename(map.mapping ?? "?")} at ${map.start ?? map.low} in ${map.comm ?? "?"}: ${count(map.count)} ${noun}`)));
byId("mapping").addEventListener("change", paintHeatMap);
painters.push(paintTimeline, paintLatency, paintHeatMap);
