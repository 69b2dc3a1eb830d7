// The heading, the totals and the caveats.

function firstFew(values) {
  const distinct = [...new Set(values.filter((value) => value !== null))];
  return distinct.slice(0, 3).join(", ") + (distinct.length > 3 ? " and others" : "");
}

// The names of the chosen processes, the busiest first.
function chosenPrograms() {
  const counts = new Map();
  for (const cell of chosen.cells) {
    const { comm } = processes[cell.process];
    counts.set(comm, (counts.get(comm) ?? 0) + cell.count);
  }
  return [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
}

function paintHeading() {
  const programs = firstFew(chosenPrograms());
  const { since, until } = data.summary.window;
  const parts = [firstFew(processes.map(({ host }) => host))];

  if (isUnixTime(since)) parts.push(`${dateAndTime(since)} UTC`);
  if (since !== null) parts.push(duration((until - since) * SECOND));
  document.title = (noun === "faults" ? "Page faults" : "Memory accesses") + (programs ? ` of ${programs}` : "");
  byId("title").textContent = document.title;
  byId("subtitle").textContent = parts.filter(Boolean).join(" · ");
}

// Nobody knows whose a lost fault was, so only the span narrows those.
function chosenTotals() {
  const whole = data.summary.totals;
  if (!isNarrowed()) return whole;
  const row = sumOf(chosen.cells).row();
  const losses = data.losses.filter(([since, until]) => isInSpan(stepAt(since), stepAt(until)));
  const orNone = (field) => row[field] ?? (row.count || whole[field] === null ? null : 0);
  return {
    faults: row.count,
    time_ns: orNone("time_ns"),
    major: orNone("major"),
    bytes: orNone("bytes"),
    untraced: whole.untraced === null ? null : sumOf(chosen.untraced).count,
    lost: losses.reduce((sum, [, , faults]) => sum + faults, 0),
    estimated: row.estimated.map((field) => (field === "count" ? "faults" : field)),
  };
}

function paintTotals() {
  const totals = chosenTotals();
  const tiles = [
    ["faults", noun === "faults" ? "Faults" : "Accesses", count],
    ["time_ns", "Time in faults", duration],
    ["major", "Major", count],
    ["bytes", "Zeroed, copied or read", bytes],
    ["untraced", "Untraced", count],
    ["lost", "Lost", count],
  ];
  byId("totals").replaceChildren(...tiles.filter(([field]) => totals[field] !== null).map(([field, label, format]) =>
    element("div", field === "lost" && totals.lost ? { class: "alarm" } : {}, element("dt", {}, label),
      element("dd", { id: `total-${field}` }, estimateMark(totals, field) + format(totals[field])))));
}

// What faultd itself cost is no warning, so it goes to the footer.
const isOwnCost = (text) => text.startsWith("own cost");

function paintCaveats() {
  const notes = data.caveats.filter((text) => !isOwnCost(text))
    .map((text) => (isNarrowed() ? `In the whole report, ${text}` : text));
  const overrun = sumOf(chosen.placed.filter((cell) =>
    hasSpan() && (cell.firstStep < state.from || cell.lastStep >= state.to))).count;
  if (overrun) {
    notes.unshift(`Times are approximate: ${count(overrun)} of these ${noun} were counted in groups that reach ` +
      "outside the chosen span.");
  }
  byId("caveats").replaceChildren(...notes.map(caveat),
    data.summary.totals.estimated.length ? hint("~ marks an estimate.") : "");
}

byId("footer").textContent = [`Made by faultctl ${data.version}`, ...data.caveats.filter(isOwnCost)].join(" · ");
painters.push(paintHeading, paintTotals, paintCaveats);
