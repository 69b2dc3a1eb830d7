// What the reader has chosen. It lives in the address after "#", so a link keeps it and Back undoes it.

// The painters run when the chosen faults or the weight change, and the chart painters also on a resize.
const painters = [];
const chartPainters = [];
// `process` is a number in `processes`, `program` a name, and `from` and `to` are steps. Each may be null.
let state = {};
// The cells of the chosen faults: see chooseCells().
let chosen = {};
let shownAddress = null;
let sectionInUse = null;

const isByTime = () => state.weight === "time";
const hasSpan = () => state.from !== null;
const isNarrowed = () => hasSpan() || state.process !== null || state.program !== null;
const isInSpan = (first, last) => !hasSpan() || (last >= state.from && first < state.to);

// For a row with pid, comm and started. A row without a PID is about all the runs of its program.
function isAboutChosenProcess(row) {
  if (state.process === null) return state.program === null || row.comm === state.program;
  const { pid, comm, started } = processes[state.process];
  return row.pid === null ? row.comm === comm : row.pid === pid && row.started === started;
}

// Whatever in the address makes no sense for this report is ignored.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const below = (name, limit) => (/^\d+$/.test(given.get(name)) && given.get(name) < limit ? +given.get(name) : null);
  const [from, to] = [below("from", steps), below("to", steps + 1)];
  const spans = from !== null && to > from;
  const weight = given.get("weight") ?? (data.weight === "time_ns" ? "time" : "count");
  return {
    process: below("process", processes.length),
    program: processes.some(({ comm }) => comm === given.get("program")) ? given.get("program") : null,
    from: spans ? from : null,
    to: spans ? to : null,
    weight: timed && weight === "time" ? "time" : "count",
    zoom: below("zoom", tree.size) ?? 0,
    search: given.get("search") ?? "",
    map: below("map", data.heat_maps.length),
  };
}

// As in `faultctl report`, a group of similar faults is in a span if any part of it is. Sampled faults are
// there once for each scope: `cells` has the estimates that fit the choice, `byProcess` those for each process,
// and `placed` those with a time and a mapping. `around` is the chosen processes' faults at other times.
function chooseCells() {
  const processPasses = processes.map((process, index) =>
    (state.process ?? index) === index && (state.program ?? process.comm) === process.comm);
  const passing = allCells.filter((cell) => processPasses[cell.process]);
  const traced = passing.filter((cell) => !(cell.traits & TRAIT.untraced));
  const inScope = (scope) => traced.filter((cell) => cell.scope === SCOPE.measured || cell.scope === scope);
  const inSpan = (cell) => isInSpan(cell.firstStep, cell.lastStep);
  const allTimes = inScope(SCOPE.processAndTime);
  const placed = allTimes.filter(inSpan);
  const byProcess = hasSpan() ? placed : inScope(SCOPE.process);
  return {
    cells: hasSpan() || state.process !== null ? byProcess : inScope(SCOPE.whole),
    byProcess,
    placed,
    around: allTimes.filter((cell) => !inSpan(cell)),
    untraced: passing.filter((cell) => cell.traits & TRAIT.untraced && inSpan(cell)),
  };
}

function showAddress() {
  if (shownAddress === location.hash) return;
  const before = state;
  shownAddress = location.hash;
  state = readAddress();
  const differs = (...names) => names.some((name) => state[name] !== before[name]);
  if (differs("process", "program", "from", "to")) chosen = chooseCells();
  if (differs("process", "program", "from", "to", "weight")) for (const paint of painters) paint();
  for (const paint of chartPainters) paint();
}

// A change that is `minor`, such as a typed letter, is no step for the Back button.
function choose(changes, minor = false) {
  const address = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) address.delete(name);
    else address.set(name, value);
  }
  // The weight is always there, since an empty "#" would scroll to the top.
  if (!address.has("weight")) address.set("weight", state.weight);
  location[minor ? "replace" : "assign"](`#${address}`);
  const top = sectionInUse?.getBoundingClientRect().top;
  const hadFocus = document.activeElement !== document.body;
  showAddress();
  // The parts above have changed their heights, and the button that was pressed may be gone.
  if (sectionInUse) scrollBy(0, sectionInUse.getBoundingClientRect().top - top);
  if (hadFocus && document.activeElement === document.body) {
    byId(isNarrowed() ? "show-all" : "by-count").focus({ preventScroll: true });
  }
}

const chooseSpan = (from, to) => choose(from === 0 && to === steps ? { from: null, to: null } : { from, to });

function filterText([option, value]) {
  if (value === null) return `--${option}`;
  const isMoment = (option === "since" || option === "until") && isUnixTime(Number(value));
  return `--${option} ${isMoment ? isoTime(Number(value)) : value}`;
}

function paintChoice() {
  const chip = (text, changes) =>
    button({ class: "chip", "aria-label": `Remove the filter ${text}` }, `${text} ×`, () => choose(changes));
  const chips = [
    state.program !== null && chip(state.program, { program: null }),
    state.process !== null && chip(processName(processes[state.process]), { process: null }),
    hasSpan() && chip(`${stepLabel(state.from)} to ${stepLabel(state.to)}`, { from: null, to: null }),
  ].filter(Boolean);
  const filters = data.filters.map(filterText).join(" ");
  byId("filter").replaceChildren(filters || isNarrowed() ? "Filtered by " : `All ${noun}`,
    filters ? element("code", {}, filters) : "", ...chips);
  byId("show-all").hidden = !isNarrowed();
  byId("by-count").setAttribute("aria-pressed", !isByTime());
  byId("by-time").setAttribute("aria-pressed", isByTime());
}

byId("by-time").disabled = !timed;
byId("by-count").addEventListener("click", () => choose({ weight: "count" }));
byId("by-time").addEventListener("click", () => choose({ weight: "time" }));
byId("show-all").addEventListener("click", () =>
  choose({ process: null, program: null, from: null, to: null, zoom: null }));
painters.push(paintChoice);
for (const type of ["pointerdown", "keydown"]) {
  addEventListener(type, ({ target }) => { sectionInUse = target.closest("section"); }, true);
}
addEventListener("resize", () => chartPainters.forEach((paint) => paint()));
addEventListener("hashchange", showAddress);
addEventListener("DOMContentLoaded", showAddress);
