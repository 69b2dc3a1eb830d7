// The report's data, and what every part uses to show it. Names only ever become text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const [data, flameData] = JSON.parse(byId("data").textContent);
const totals = data.summary.totals;
const timed = totals.time_ns !== null;
const noun = data.summary.counts;

// The parts that depend on the weight or on the window's width.
const painters = [];
let byTime = timed && data.weight === "time_ns";

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const element = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const hint = (text) => element("p", { class: "hint" }, text);

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return `${Number(value.toPrecision(3))}${units[unit]}`;
}

const count = (value) => Math.round(value).toLocaleString("en-US");
const brief = (value) => scaled(value, 1000, ["", "k", "M", "G"]);
const duration = (ns) => (ns ? scaled(ns, 1000, [" ns", " µs", " ms", " s"]) : "0");
const bytes = (size) => (size ? scaled(size, 1024, [" B", " KiB", " MiB", " GiB"]) : "0");
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
const basename = (path) => path.slice(path.lastIndexOf("/") + 1);
const estimateMark = (row, field) => (row.estimated?.includes(field) ? "~" : "");

// Without parameters and template arguments, so that a narrow box shows the name itself.
function shortName(name) {
  if (!name.includes("::") || name.includes("operator") || name.startsWith("<")) return name;
  let depth = 0;
  let kept = "";
  for (const character of name.replaceAll("(anonymous namespace)::", "")) {
    if ("<(".includes(character)) depth++;
    if (depth === 0) kept += character;
    if (">)".includes(character) && depth) depth--;
  }
  return kept.split("::").slice(-2).join("::");
}

function paintAll() {
  byId("by-count").setAttribute("aria-pressed", !byTime);
  byId("by-time").setAttribute("aria-pressed", byTime);
  for (const paint of painters) paint();
}

byId("by-time").disabled = !timed;
for (const id of ["by-count", "by-time"]) {
  byId(id).addEventListener("click", () => {
    byTime = id === "by-time";
    paintAll();
  });
}
addEventListener("resize", paintAll);
addEventListener("DOMContentLoaded", paintAll);
