// The report's data, and what every part uses to show it. Names only ever become text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const timed = data.summary.totals.time_ns !== null;
const noun = data.summary.counts;

// A table arrives as its field names and then its rows, in which a text is [its number].
const readRows = ([fields, ...rows]) => rows.map((values) => Object.fromEntries(
  fields.map((field, at) => [field, Array.isArray(values[at]) ? data.texts[values[at][0]] : values[at]])));
const processes = readRows(data.processes);
const sites = readRows(data.sites);
const mappings = readRows(data.mappings);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const element = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const hint = (...children) => element("p", { class: "hint" }, ...children);
const caveat = (text) => element("p", { class: "caveat" }, text);

function button(attributes, text, onClick) {
  const node = element("button", { type: "button", ...attributes }, text);
  node.addEventListener("click", onClick);
  return node;
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return `${Number(value.toPrecision(3))}${units[unit]}`;
}

function duration(ns) {
  if (ns >= 2 * 86400e9) return scaled(ns / 86400e9, 1, [" days"]);
  if (ns >= 120e9) return ns >= 3600e9 ? scaled(ns / 3600e9, 1, [" h"]) : scaled(ns / 60e9, 1, [" min"]);
  return ns ? scaled(ns, 1000, [" ns", " µs", " ms", " s"]) : "0";
}

const count = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 }).format;
const brief = (value) => scaled(value, 1000, ["", "k", "M", "G"]);
const bytes = (size) => (size ? scaled(size, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]) : "0");
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
const basename = (path) => path.slice(path.lastIndexOf("/") + 1);
const estimateMark = (row, field) => (row.estimated?.includes(field) ? "~" : "");
const processName = ({ comm, pid }) => `${comm ?? "unnamed"} (${pid ?? "many runs"})`;

// A C++ or Rust name without parameters, template arguments and outer scopes, so that a box shows the name itself.
function shortName(name) {
  if (!name.includes("::") && !/^\w+[<(]/.test(name)) return name;
  const plain = name.replaceAll("(anonymous namespace)::", "").replace(/::h[0-9a-f]{16}$/, "")
    .replace(/^<&?(?:mut )?([\w:]+)/, "$1<");
  let depth = 0;
  let kept = "";
  for (const [token] of plain.matchAll(/operator(?:\(\)|[<>=-]+)|->|./gs)) {
    if (token === "<" || token === "(") depth++;
    if (depth === 0) kept += token;
    if ((token === ">" || token === ")") && depth) depth--;
  }
  return kept.split("::").filter(Boolean).slice(-2).join("::") || name;
}
