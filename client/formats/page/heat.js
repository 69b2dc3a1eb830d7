// The heat maps. Pages say where in a mapping its faults fell, and the chosen cells say how many there were.

// The heat maps that have chosen faults, the busiest first.
let chosenMaps = [];

function chooseHeatMaps() {
  const byMapping = groupBy(chosen.placed, "mapping");
  chosenMaps = data.heat_maps.map((map, index) => ({ map, index, cells: byMapping.get(map.mapping) ?? [] }))
    .map((entry) => ({ ...entry, row: sumOf(entry.cells).row() }))
    .filter(({ row }) => row.count)
    .sort((a, b) => b.row.count - a.row.count);
  byId("mapping").hidden = !chosenMaps.length;
  byId("mapping").replaceChildren(...chosenMaps.map(({ map, index, row }) => element("option", { value: index },
    `${estimateMark(row, "count")}${count(row.count)} in ${basename(mappings[map.mapping].mapping ?? "?")} of ` +
    (mappings[map.mapping].comm ?? "?"))));
}

// The map's [step, band, faults] in the steps that have chosen faults, scaled to hold just those faults.
function heatCells({ map, row }, activity) {
  const cells = (map.cells ?? []).filter(([step]) => activity[step]);
  const sum = cells.reduce((total, [, , faults]) => total + faults, 0);
  // Faults whose pages were dropped must not be put on the other pages.
  const scale = Math.min(row.count / sum, data.unlisted ? 1 : Infinity);
  return cells.map(([step, band, faults]) => [step, band, faults * scale]);
}

// Returns the faults in its strongest cell.
function drawHeat(chart, cells, bands, placeOfBand) {
  const peak = Math.max(...cells.map(([, , faults]) => faults));
  for (const [step, band, faults] of cells) {
    chart.bar(step / steps, (step + 1) / steps, band / bands, (band + 1) / bands,
      { class: "heat", "fill-opacity": 0.15 + 0.85 * Math.sqrt(faults / peak), "data-faults": faults },
      `${placeOfBand(band)} at ${stepLabel(step)}: ${brief(faults)} ${noun}`);
  }
  addTimeAxis(chart);
  return peak;
}

function paintWithAddresses({ map, row }, cells) {
  const chart = newChart(byId("heat"), 260, 72, "Faults by address and time");
  const bands = Math.max(...cells.map(([, band]) => band)) + 1;
  const address = (band) => `0x${(BigInt(map.low) + BigInt(band) * BigInt(map.band_bytes)).toString(16)}`;
  for (const band of new Set([0, 1, 2, 3, 4].map((quarter) => Math.round((bands * quarter) / 4)))) {
    chart.across(band / bands, `+${bytes(band * map.band_bytes)}`);
  }
  const peak = drawHeat(chart, cells, bands, address);
  const missing = Math.round(row.count - cells.reduce((total, [, , faults]) => total + faults, 0));
  byId("heat").append(hint(`Addresses are from ${map.low}. A cell is ${bytes(map.band_bytes)} by ${duration(stepNs)}; ` +
    `the strongest has about ${brief(peak)} ${noun}. Between a page's first and last fault, its repeats follow the ` +
    "rate of its whole mapping."));
  if (missing > 0) byId("heat").append(caveat(`This map lacks ${count(missing)} faults, whose pages were not kept.`));
}

function paintWithoutAddresses({ map }, activity) {
  const cells = [...activity].map((faults, step) => [step, 0, faults]).filter(([, , faults]) => faults);
  drawHeat(newChart(byId("heat"), 64, 72, "Faults of the mapping over time"), cells, 1, () => "somewhere");
  byId("heat").append(caveat(map.cells ? "The pages of these faults were not kept."
    : "Only the times are known. Pages are not kept by code or cause, and these also took faults that the filter " +
      "leaves out."));
}

function paintHeatMap() {
  const entry = chosenMaps.find(({ index }) => index === state.map) ?? chosenMaps[0];
  if (!entry) {
    return byId("heat").replaceChildren(hint(data.heat_maps.length
      ? "The report has heat maps only for its busiest mappings, and none has these faults."
      : "This profile has no pages with times."));
  }
  const activity = spreadOverSteps(entry.cells, "count");
  const cells = heatCells(entry, activity);
  const mapping = mappings[entry.map.mapping];
  byId("mapping").value = entry.index;
  if (cells.length) paintWithAddresses(entry, cells);
  else paintWithoutAddresses(entry, activity);
  byId("heat").prepend(hint(`${estimateMark(entry.row, "count")}${count(entry.row.count)} ${noun} in ` +
    `${mapping.mapping ?? "?"} at ${mapping.start ?? entry.map.low}, in ${processName(mapping)}`));
}

byId("mapping").addEventListener("change", ({ target }) => choose({ map: target.value }, true));
painters.push(chooseHeatMaps);
chartPainters.push(paintHeatMap);
