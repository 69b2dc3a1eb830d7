// Faults over time, and the histogram of their durations.

const CAUSE_COLOURS = {
  "zero-fill": "#d97a1e", "file-cached": "#4c8fe0", cow: "#2f9e78", "file-read": "#e0524a", "swap-in": "#a468d6",
  "shared-write": "#a8900f", userfaultfd: "#1f9db8", numa: "#d964a3", signal: "#b06a4a", failed: "#6f7d90",
};
const NO_CAUSE = "not recorded";
const CHART_MARGIN = 24;
const causeColour = (cause) => CAUSE_COLOURS[cause] ?? "#8a93a3";
const amountText = (value) => (isByTime() ? duration(value) : brief(value));

// An empty chart in `box`, whose coordinates run from 0 to 1, rightwards and upwards.
function newChart(box, height, left, label) {
  const width = box.clientWidth || 600;
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  const x = (at) => left + at * (width - left - CHART_MARGIN);
  const y = (at) => 8 + (1 - at) * (height - 32);
  box.replaceChildren(svg);
  return {
    svg,
    plotWidth: x(1) - x(0),
    placeOf: ({ clientX }) => (clientX - svg.getBoundingClientRect().left - x(0)) / (x(1) - x(0)),
    bar(from, to, bottom, top, attributes, title) {
      const size = { x: x(from), y: y(top), width: x(to) - x(from), height: y(bottom) - y(top) };
      return svg.appendChild(shape("rect", { ...size, ...attributes }, title ? shape("title", {}, title) : ""));
    },
    across(at, text) {
      svg.append(shape("line", { x1: x(0), x2: x(1), y1: y(at), y2: y(at) }));
      svg.append(shape("text", { x: left - 6, y: y(at) + 4, "text-anchor": "end" }, text));
    },
    below(at, text) {
      svg.append(shape("text", { x: x(at), y: height - 6, "text-anchor": "middle", class: "below" }, text));
    },
  };
}

// Dragging over the chart chooses a span, and a click one step.
function followDrag(chart) {
  const stepUnder = (event) => Math.min(Math.max(Math.floor(chart.placeOf(event) * steps), 0), steps - 1);
  let anchor = null;
  let band = null;
  const spanTo = (event) => [Math.min(anchor, stepUnder(event)), Math.max(anchor, stepUnder(event)) + 1];
  const stop = () => {
    anchor = null;
    band?.remove();
  };
  chart.svg.classList.add("draggable");
  chart.svg.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    anchor = stepUnder(event);
    chart.svg.setPointerCapture(event.pointerId);
  });
  chart.svg.addEventListener("pointermove", (event) => {
    if (anchor === null) return;
    band?.remove();
    band = chart.bar(...spanTo(event).map((step) => step / steps), 0, 1, { class: "span" });
  });
  chart.svg.addEventListener("pointerup", (event) => anchor !== null && chooseSpan(...spanTo(event)));
  chart.svg.addEventListener("pointerup", stop);
  chart.svg.addEventListener("pointercancel", stop);
}

// Its labels, the gaps in the recording, and the chosen span.
function addTimeAxis(chart) {
  const placeAt = (seconds) => Math.min(Math.max(stepAt(seconds) / steps, 0), 1);
  for (const [step, text] of timeTicks(Math.max(chart.plotWidth / 80, 2))) chart.below(step / steps, text);
  for (const { since, until } of data.summary.window.gaps) {
    chart.bar(placeAt(since), placeAt(until), 0, 1, { class: "gap" }, "Nothing was recorded here.");
  }
  if (hasSpan()) chart.bar(state.from / steps, state.to / steps, 0, 1, { class: "span" });
  followDrag(chart);
}

// The cells' faults or time in each step. Only a group's first and last time are known.
function spreadOverSteps(cells, field) {
  const amounts = new Float64Array(steps);
  for (const cell of cells) {
    const share = cell[field] / (cell.lastStep - cell.firstStep + 1);
    for (let step = cell.firstStep; step <= cell.lastStep; step++) amounts[step] += share;
  }
  return amounts;
}

// The chosen faults by cause, the most frequent first.
function causeSeries() {
  const byCause = new Map();
  for (const [site, cells] of groupBy(chosen.placed, "site")) {
    const cause = sites[site].cause ?? NO_CAUSE;
    if (!byCause.has(cause)) byCause.set(cause, []);
    byCause.get(cause).push(cells);
  }
  return [...byCause].map(([name, groups]) => ({ name, cells: groups.flat(), style: { fill: causeColour(name) } }))
    .map((series) => ({ ...series, faults: sumOf(series.cells).count }))
    .sort((a, b) => b.faults - a.faults);
}

let timeSeries = [];

function sumTimeline() {
  const causes = causeSeries();
  const isEstimate = chosen.placed.some((cell) => cell.traits & TRAIT.uncertain);
  const around = { name: "outside the span", cells: chosen.around, style: { class: "around" } };
  timeSeries = [...causes, around].map(({ name, cells, style }) => ({
    name, style, rates: spreadOverSteps(cells, isByTime() ? "time" : "count").map((sum) => (sum * SECOND) / stepNs),
  }));
  byId("legend").replaceChildren(...causes.map(({ name, faults }) => element("span", {},
    element("i", { style: `background:${causeColour(name)}` }), `${name} ${isEstimate ? "~" : ""}${count(faults)}`)));
  byId("from").value = state.from ?? 0;
  byId("to").value = state.to ?? steps;
}

function paintTimeline() {
  if (!steps) return byId("timeline").replaceChildren(hint("This profile has no times."));
  const chart = newChart(byId("timeline"), 200, 66, "Faults over time");
  const heights = new Float64Array(steps);
  for (const { rates } of timeSeries) rates.forEach((rate, step) => { heights[step] += rate; });
  const peak = Math.max(...heights) || 1;
  for (const tick of ticks(peak, 4)) chart.across(tick / peak, `${amountText(tick)}/s`);
  heights.fill(0);
  for (const { name, style, rates } of timeSeries) {
    for (const [step, rate] of rates.entries()) {
      if (!rate) continue;
      chart.bar(step / steps, (step + 0.9) / steps, heights[step] / peak, (heights[step] + rate) / peak, style,
        `${name}: ${amountText(rate)}/s at ${stepLabel(step)}`);
      heights[step] += rate;
    }
  }
  addTimeAxis(chart);
  byId("timeline").append(hint(`Drag to choose a span. ${showsClock ? "Times are UTC. " : ""}Faults that are alike ` +
    "are spread evenly between the first and the last of them." +
    (data.summary.totals.sampled ? " Causes and times are estimates." : "")));
}

let latencies = [];

function paintLatency() {
  const lowest = latencies.findIndex(Boolean);
  if (lowest < 0) return byId("latency").replaceChildren(hint("These faults were not timed."));
  const bins = Array.from(latencies.slice(lowest), (bin) => bin ?? { count: 0, time: 0 });
  const chart = newChart(byId("latency"), 200, 56, "Faults by duration");
  const valueOf = (bin) => (isByTime() ? bin.time : bin.count);
  const peak = Math.max(1, ...bins.map(valueOf));
  const labelEvery = Math.ceil((bins.length * 60) / chart.plotWidth);
  for (const tick of ticks(peak, 4)) chart.across(tick / peak, amountText(tick));
  bins.forEach((bin, index) => {
    const top = bin.count ? Math.max(valueOf(bin) / peak, 0.008) : 0;
    const from = 2 ** (lowest + index - 1);
    chart.bar((index + 0.05) / bins.length, (index + 0.95) / bins.length, 0, top, { fill: "var(--accent)" },
      `${duration(from)} to ${duration(2 * from)}: ${count(bin.count)} faults, ${duration(bin.time)}`);
    if (index % labelEvery === 0) chart.below(index / bins.length, duration(from));
  });
  const what = isByTime() ? "Time spent in faults of each length" : "Faults of each length";
  byId("latency").append(hint(what + (data.summary.totals.sampled ? ", estimated from samples." : ".")));
}

// The two lists choose a span without a mouse.
for (let step = 0; step < steps; step++) {
  byId("from").append(element("option", { value: step }, stepLabel(step)));
  byId("to").append(element("option", { value: step + 1 }, stepLabel(step + 1)));
}
byId("span").hidden = !steps;
byId("from").addEventListener("change", ({ target }) =>
  chooseSpan(+target.value, Math.max(+byId("to").value, +target.value + 1)));
byId("to").addEventListener("change", ({ target }) =>
  chooseSpan(Math.min(+byId("from").value, target.value - 1), +target.value));
painters.push(sumTimeline, () => { latencies = latencyClasses(chosen.cells); });
chartPainters.push(paintTimeline, paintLatency);
