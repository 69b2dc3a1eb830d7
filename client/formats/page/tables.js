// The sortable tables of sites and mappings.

const numberColumn = (field, title, format = count) => ({ field, title, format, style: "number" });
const textColumn = (field, title, format = String) => ({ field, title, format, style: "code" });

function tableRow(row, columns) {
  return element("tr", {}, ...columns.map(({ field, format, style }) => {
    const value = row[field];
    const unknown = row.other && field === "function" ? "(other)" : "–";
    const text = value === null ? unknown : estimateMark(row, field) + format(value);
    return element("td", { class: style, title: value ?? "not known" }, text);
  }));
}

// What is not known comes last either way.
function sortRows(rows, field, descending) {
  const order = (a, b) => (typeof a === "number" ? a - b : a.localeCompare(b));
  rows.sort(({ [field]: a }, { [field]: b }) =>
    (a === null || b === null ? (a === null) - (b === null) : order(a, b) * (descending ? -1 : 1)));
}

function showTable(box, answer, allColumns) {
  if (!answer?.rows.length) return box.append(hint("None were recorded."));
  const columns = allColumns.filter(({ field }) => answer.rows.some((row) => row[field] !== null));
  const body = element("tbody", {});
  const fill = () => body.replaceChildren(...answer.rows.map((row) => tableRow(row, columns)));
  const titles = columns.map(({ field, title, style }) => {
    const cell = element("th", { class: style, scope: "col" }, element("button", { type: "button" }, title));
    cell.addEventListener("click", () => {
      const current = cell.getAttribute("aria-sort");
      const descending = current ? current === "ascending" : style === "number";
      for (const other of titles) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", descending ? "descending" : "ascending");
      sortRows(answer.rows, field, descending);
      fill();
    });
    return cell;
  });
  fill();
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...titles)), body);
  box.append(element("div", { class: "scroller" }, table));
  if (answer.row_count > answer.rows.length) {
    box.append(hint(`The top ${count(answer.rows.length)} of ${count(answer.row_count)}.`));
  }
}

showTable(byId("sites"), data.sites, [
  numberColumn("count", "Count"),
  numberColumn("percent", "%", (value) => value.toFixed(1)),
  numberColumn("time_ns", "Time", duration),
  numberColumn("p99_ns", "p99", duration),
  numberColumn("major", "Major"),
  textColumn("cause", "Cause"),
  textColumn("comm", "Program"),
  textColumn("function", "Function", shortName),
  textColumn("source", "Source", basename),
  textColumn("caller", "Caller", shortName),
  textColumn("caller_source", "Caller's source", basename),
]);
showTable(byId("mappings"), data.mappings, [
  numberColumn("reads", "Reads"),
  numberColumn("writes", "Writes"),
  numberColumn("time_ns", "Time", duration),
  numberColumn("major", "Major"),
  numberColumn("pid", "PID", String),
  textColumn("comm", "Program"),
  textColumn("mapping", "Mapping", basename),
  textColumn("perms", "Access"),
  textColumn("start", "Start"),
  textColumn("end", "End"),
  textColumn("mapped_by", "Mapped by", shortName),
]);
