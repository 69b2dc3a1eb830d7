// The flame graph. Nodes are numbered depth first, so a node's subtree is the range from it to its `end`.

const FRAME_HEIGHT = 19;
const MOST_BOXES = 4000;
const NUMBERS_A_NODE = 4;
const LAYER_LABEL = 0;
const LAYER_KERNEL = 2;

function readTree(names, nodes) {
  const size = nodes.length / NUMBERS_A_NODE;
  const tree = {
    size,
    names,
    depth: (node) => nodes[node * NUMBERS_A_NODE],
    nameId: (node) => nodes[node * NUMBERS_A_NODE + 1],
    layer: (node) => nodes[node * NUMBERS_A_NODE + 2],
    nodeOfId: new Int32Array(size + 1),
    parent: new Int32Array(size),
    end: new Int32Array(size),
  };
  const path = [];
  for (let node = 0; node < size; node++) {
    path[tree.depth(node)] = node;
    tree.nodeOfId[nodes[node * NUMBERS_A_NODE + 3]] = node;
    tree.parent[node] = node ? path[tree.depth(node) - 1] : -1;
    tree.end[node] = node + 1;
  }
  for (let node = size - 1; node > 0; node--) {
    tree.end[tree.parent[node]] = Math.max(tree.end[tree.parent[node]], tree.end[node]);
  }
  return tree;
}

const tree = readTree(data.node_names, data.nodes);
const weights = () => (isByTime() ? tree.time : tree.count);
const nameOf = (node) => tree.names[tree.nameId(node)];
const countMark = (node) => (tree.countIsEstimate[node] ? "~" : "");
const timeMark = (node) => (tree.timeIsEstimate[node] ? "~" : "");
// A link or a narrower choice may leave the zoomed frame without faults.
const zoomed = () => (weights()[state.zoom] ? state.zoom : 0);
let focused = 0;
let matching = [];

// Samples move faults between stacks, never between programs: the top two rows keep exact counts.
function weighTree() {
  const uncertain = uncertainPrograms(chosen.cells);
  const allAreEstimates = data.summary.totals.estimated.includes("faults");
  tree.count = new Float64Array(tree.size);
  tree.time = new Float64Array(tree.size);
  tree.countIsEstimate = new Uint8Array(tree.size);
  tree.timeIsEstimate = new Uint8Array(tree.size);
  for (const [id, cells] of groupBy(chosen.cells, "node")) {
    const row = sumOf(cells).row(uncertain.has(sites[cells[0].site].comm));
    const node = tree.nodeOfId[id];
    tree.count[node] = row.count;
    tree.time[node] = row.time_ns ?? 0;
    tree.countIsEstimate[node] = row.estimated.includes("count");
    tree.timeIsEstimate[node] = row.estimated.includes("time_ns");
  }
  for (let node = tree.size - 1; node > 0; node--) {
    const parent = tree.parent[node];
    tree.count[parent] += tree.count[node];
    tree.time[parent] += tree.time[node];
    tree.timeIsEstimate[parent] |= tree.timeIsEstimate[node];
    if (allAreEstimates || tree.depth(parent) > 1) tree.countIsEstimate[parent] |= tree.countIsEstimate[node];
  }
}

function colourOf(node) {
  let hash = 0;
  for (const character of nameOf(node).slice(0, 64)) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  if (tree.layer(node) === LAYER_LABEL) return "#d0d5dd";
  if (tree.layer(node) === LAYER_KERNEL) return `hsl(${205 + (hash % 16)} 78% ${72 + (hash % 7)}%)`;
  return `hsl(${18 + (hash % 28)} 92% ${66 + (hash % 9)}%)`;
}

// The nodes under `top` that weigh at least `least`, each with the weight to its left.
function visibleNodes(top, least) {
  const weight = weights();
  const lefts = [];
  const visible = [];
  lefts[tree.depth(top)] = 0;
  for (let node = top; node < tree.end[top]; ) {
    const depth = tree.depth(node);
    const left = lefts[depth];
    lefts[depth] += weight[node];
    lefts[depth + 1] = left;
    if (weight[node] >= least) visible.push([node++, left]);
    else node = tree.end[node];
  }
  return visible;
}

function describe(node) {
  const faults = `${countMark(node)}${count(tree.count[node])} ${noun} (${percent(tree.count[node], tree.count[0])})`;
  const time = `, ${timeMark(node)}${duration(tree.time[node])} (${percent(tree.time[node], tree.time[0])})`;
  return `${faults}${timed ? time : ""}: ${nameOf(node)}`;
}

function frameBox(node, left, width, pixels) {
  const attributes = { "data-node": node, role: "treeitem", "aria-level": tree.depth(node) + 1, tabindex: -1 };
  const box = element("div", attributes, width * pixels > 28 ? shortName(nameOf(node)) : "");
  box.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${tree.depth(node) * FRAME_HEIGHT}px;` +
    `background:${colourOf(node)}`;
  box.classList.toggle("outer", node < zoomed());
  box.classList.toggle("match", node >= zoomed() && Boolean(matching[tree.nameId(node)]));
  return box;
}

const boxOf = (node) => byId("flame").querySelector(`[data-node="${node}"]`);
const nodeOf = (box) => Number(box.dataset.node);

// Within the zoomed frame. A match inside a match is counted once.
function showMatched() {
  const [weight, top] = [weights(), zoomed()];
  let sum = 0;
  let mark = "";
  for (let node = top || 1; matching.length && node < tree.end[top]; ) {
    const matches = matching[tree.nameId(node)];
    sum += matches ? weight[node] : 0;
    if (matches) mark ||= isByTime() ? timeMark(node) : countMark(node);
    node = matches ? tree.end[node] : node + 1;
  }
  const amount = isByTime() ? duration(sum) : `${count(sum)} ${noun}`;
  const share = percent(sum, weight[top]) + (top ? " of the zoomed frame" : "");
  byId("matched").textContent = matching.length ? `${mark}${amount} (${share}) under matches` : "";
}

function frameBoxes(pixels) {
  const top = zoomed();
  const whole = weights()[top];
  let visible = [];
  for (let least = (2 * whole) / pixels; whole && least <= whole; least *= 2) {
    visible = visibleNodes(top, least);
    if (visible.length <= MOST_BOXES) break;
  }
  const boxes = visible.map(([node, left]) => frameBox(node, left / whole, weights()[node] / whole, pixels));
  for (let node = tree.parent[top]; node >= 0; node = tree.parent[node]) boxes.unshift(frameBox(node, 0, 1, pixels));
  return boxes;
}

function paintFlame() {
  const flame = byId("flame");
  const hadFocus = flame.contains(document.activeElement);
  const wanted = state.search.toLowerCase();
  matching = wanted ? tree.names.map((name) => name.toLowerCase().includes(wanted)) : [];
  const boxes = frameBoxes(flame.clientWidth || 1000);
  flame.replaceChildren(...boxes);
  flame.style.height = `${(Math.max(0, ...boxes.map((box) => tree.depth(nodeOf(box)))) + 1) * FRAME_HEIGHT}px`;
  byId("reset").disabled = zoomed() === 0;
  byId("search").value = state.search;
  byId("frame").textContent = describe(zoomed());
  if (!boxOf(focused)) focused = zoomed();
  boxOf(focused)?.setAttribute("tabindex", 0);
  if (hadFocus) boxOf(focused)?.focus({ preventScroll: true });
  showMatched();
}

// The box to which an arrow key leads: the caller, the widest callee, or a neighbour in the same row.
function boxBeyond(node, key) {
  const boxes = [...byId("flame").children];
  if (key === "ArrowUp") return boxOf(tree.parent[node]);
  if (key === "ArrowDown") {
    return boxes.filter((box) => tree.parent[nodeOf(box)] === node)
      .sort((a, b) => weights()[nodeOf(b)] - weights()[nodeOf(a)])[0];
  }
  const row = boxes.filter((box) => tree.depth(nodeOf(box)) === tree.depth(node));
  return row[row.indexOf(boxOf(node)) + (key === "ArrowLeft" ? -1 : 1)];
}

const zoomTo = (node) => choose({ zoom: node || null });

function showFrame({ target }) {
  if (!target.dataset.node) return;
  target.title = describe(nodeOf(target));
  byId("frame").textContent = target.title;
}

byId("flame").addEventListener("click", ({ target }) => target.dataset.node && zoomTo(nodeOf(target)));
byId("flame").addEventListener("mouseover", showFrame);
byId("flame").addEventListener("focusin", (event) => {
  boxOf(focused)?.setAttribute("tabindex", -1);
  focused = nodeOf(event.target);
  event.target.setAttribute("tabindex", 0);
  showFrame(event);
});
byId("flame").addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key.startsWith("Arrow")) boxBeyond(focused, event.key)?.focus();
  else if (event.key === "Enter" || event.key === " ") zoomTo(focused);
  else if (event.key === "Escape") zoomTo(0);
  else return;
  event.preventDefault();
});
byId("reset").addEventListener("click", () => zoomTo(0));
byId("search").addEventListener("input", ({ target }) => choose({ search: target.value || null }, true));
painters.push(weighTree);
chartPainters.push(paintFlame);
