// The sortable tables of processes, sites and mappings. All rows are sorted, and then the first are shown.

const compareNumbers = (a, b) => a - b;
const numberColumn = (field, title, format = count) =>
  ({ field, title, format, style: "number", compare: compareNumbers });
const textColumn = (field, title, format = String) =>
  ({ field, title, format, style: "code", compare: new Intl.Collator("en", { numeric: true }).compare });
// Short text, which is never wrapped.
const wordColumn = (field, title) => ({ ...textColumn(field, title), style: "code word" });
const addressColumn = (field, title) =>
  ({ ...wordColumn(field, title), compare: (a, b) => Number(BigInt(a) - BigInt(b)) });
// Its cells are buttons that narrow the page, by the changes that `choiceOf` gives for a row.
const choosing = (column, choiceOf) => ({ ...column, choiceOf });

function tableCell(row, { field, title, format, style, choiceOf }) {
  const value = row[field];
  const unknown = row.other && field === "function" ? "(other)" : "–";
  const text = value === null ? unknown : estimateMark(row, field) + format(value);
  const choice = choiceOf?.(row);
  return element("td", { class: style, "data-field": field, "data-title": title, title: value ?? "not known" },
    choice ? button({ class: "link" }, text, () => choose(choice)) : text);
}

// What is not known comes last either way.
function sortRows(rows, { field, compare, format, style }, descending) {
  const shown = (value) => (style === "code" ? format(value) : value);
  const keyed = rows.map((row) => [row[field] === null ? null : shown(row[field]), row]);
  const direction = descending ? -1 : 1;
  keyed.sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : compare(a, b) * direction));
  return keyed.map(([, row]) => row);
}

// Returns the painter of a table whose rows come from `rowsOf`. Until a title is clicked, the weight sorts it.
function tablePainter(box, rowsOf, allColumns) {
  let picked = null;

  function draw(rows) {
    const columns = allColumns.filter(({ field }) => rows.some((row) => row[field] !== null));
    const byWeight = allColumns.find(({ field, sortsFirst }) =>
      sortsFirst || field === (isByTime() ? "time_ns" : "count"));
    const { column: sorted, descending } = picked ?? { column: byWeight, descending: true };
    const titles = columns.map((column, index) => {
      const order = column === sorted ? { "aria-sort": descending ? "descending" : "ascending" } : {};
      return element("th", { class: column.style, scope: "col", ...order }, button({}, column.title, () => {
        picked = { column, descending: column === sorted ? !descending : column.style === "number" };
        const { scrollLeft } = box.firstChild;
        draw(rows);
        box.firstChild.scrollLeft = scrollLeft;
        box.querySelectorAll("th button")[index].focus();
      }));
    });
    const shown = sortRows(rows, sorted, descending).slice(0, data.table_rows);
    const body = shown.map((row) => element("tr", {}, ...columns.map((column) => tableCell(row, column))));
    box.replaceChildren(element("div", { class: "scroller" },
      element("table", {}, element("thead", {}, element("tr", {}, ...titles)), element("tbody", {}, ...body))));
    if (rows.length > shown.length) {
      box.append(hint(`The first ${count(shown.length)} of ${count(rows.length)} in this order.`));
    }
  }

  return () => {
    const rows = rowsOf();
    if (rows.length) draw(rows);
    else box.replaceChildren(hint("None."));
  };
}

// One row for each value of the field: its sums, its share, and what `describe` adds.
function summedRows(cells, field, describe, countIsEstimate = () => false) {
  const total = sumOf(cells).count;
  return [...groupBy(cells, field)].map(([number, own]) => {
    const row = sumOf(own).row(countIsEstimate(number));
    return Object.assign(row, { percent: (100 * row.count) / total }, describe(number, own));
  });
}

function processRows() {
  const hasHosts = new Set(processes.map(({ host }) => host)).size > 1;
  const untraced = groupBy(chosen.untraced, "process");
  const describe = (number) => ({
    ...processes[number],
    number,
    host: hasHosts ? processes[number].host : null,
    untraced: untraced.size ? sumOf(untraced.get(number) ?? []).count : null,
  });
  const withoutFaults = [...untraced.keys()].map((process) => ({ process, count: 0, time: 0, bytes: 0, traits: 0 }));
  return summedRows(chosen.byProcess.concat(withoutFaults), "process", describe);
}

function siteRows() {
  const uncertain = uncertainPrograms(chosen.cells);
  return summedRows(chosen.cells, "site", (number, cells) => ({ ...sites[number], p99_ns: percentile(cells, 0.99) }),
    (number) => uncertain.has(sites[number].comm));
}

// Some recordings have no mappings.
function mappingRows() {
  const isRecorded = mappings.some(({ mapping }) => mapping !== null);
  return isRecorded ? summedRows(chosen.placed, "mapping", (number) => mappings[number]) : [];
}

const countColumn = numberColumn("count", "Count");
const percentColumn = numberColumn("percent", "%", (value) => (value || 0).toFixed(1));
const timeColumn = numberColumn("time_ns", "Time", duration);
const majorColumn = numberColumn("major", "Major");

painters.push(tablePainter(byId("processes"), processRows, [
  choosing(textColumn("comm", "Program"), ({ comm }) => comm !== null && { program: comm, process: null }),
  choosing(numberColumn("pid", "PID", String), ({ pid, number }) => pid !== null && { process: number, program: null }),
  textColumn("host", "Host"),
  countColumn,
  percentColumn,
  timeColumn,
  majorColumn,
  numberColumn("bytes", "Bytes", bytes),
  numberColumn("untraced", "Untraced"),
]), tablePainter(byId("sites"), siteRows, [
  countColumn,
  percentColumn,
  timeColumn,
  numberColumn("p99_ns", "p99", duration),
  majorColumn,
  wordColumn("cause", "Cause"),
  wordColumn("comm", "Program"),
  textColumn("function", "Function", shortName),
  textColumn("source", "Source", basename),
  textColumn("caller", "Caller", shortName),
  textColumn("caller_source", "Caller's source", basename),
]), tablePainter(byId("mappings"), mappingRows, [
  countColumn,
  numberColumn("reads", "Reads"),
  numberColumn("writes", "Writes"),
  timeColumn,
  majorColumn,
  numberColumn("pid", "PID", String),
  wordColumn("comm", "Program"),
  textColumn("mapping", "Mapping", basename),
  wordColumn("perms", "Access"),
  addressColumn("start", "Start"),
  addressColumn("end", "End"),
  textColumn("mapped_by", "Mapped by", shortName),
]));
