// The flame graph. Nodes are numbered depth first, so a node's subtree is the range from it to its `end`.

const FRAME_HEIGHT = 19;
const MOST_BOXES = 4000;
const NUMBERS_A_NODE = 5;
const LAYER_LABEL = 0;
const LAYER_KERNEL = 2;

function readTree({ names, nodes }) {
  const size = nodes.length / NUMBERS_A_NODE;
  const tree = {
    size,
    names,
    depth: (node) => nodes[node * NUMBERS_A_NODE],
    nameId: (node) => nodes[node * NUMBERS_A_NODE + 1],
    layer: (node) => nodes[node * NUMBERS_A_NODE + 2] & 3,
    countMark: (node) => (nodes[node * NUMBERS_A_NODE + 2] & 4 ? "~" : ""),
    timeMark: (node) => (nodes[node * NUMBERS_A_NODE + 2] & 8 ? "~" : ""),
    parent: new Int32Array(size),
    end: new Int32Array(size),
    count: new Float64Array(size),
    time: new Float64Array(size),
  };
  const path = [];
  for (let node = 0; node < size; node++) {
    path[tree.depth(node)] = node;
    tree.parent[node] = node ? path[tree.depth(node) - 1] : -1;
    tree.end[node] = node + 1;
    tree.count[node] = nodes[node * NUMBERS_A_NODE + 3];
    tree.time[node] = nodes[node * NUMBERS_A_NODE + 4];
  }
  for (let node = size - 1; node > 0; node--) {
    const parent = tree.parent[node];
    tree.end[parent] = Math.max(tree.end[parent], tree.end[node]);
    tree.count[parent] += tree.count[node];
    tree.time[parent] += tree.time[node];
  }
  return tree;
}

const tree = readTree(flameData);
const weights = () => (byTime ? tree.time : tree.count);
const nameOf = (node) => tree.names[tree.nameId(node)];
let zoomed = 0;
let matching = [];

function colourOf(node) {
  let hash = 0;
  for (const character of nameOf(node).slice(0, 64)) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  if (tree.layer(node) === LAYER_LABEL) return "#d0d5dd";
  if (tree.layer(node) === LAYER_KERNEL) return `hsl(${205 + (hash % 16)} 78% ${72 + (hash % 7)}%)`;
  return `hsl(${18 + (hash % 28)} 92% ${66 + (hash % 9)}%)`;
}

// The nodes under the zoomed one that weigh at least `least`, each with the weight to its left.
function visibleNodes(least) {
  const weight = weights();
  const lefts = [];
  const visible = [];
  lefts[tree.depth(zoomed)] = 0;
  for (let node = zoomed; node < tree.end[zoomed]; ) {
    const depth = tree.depth(node);
    const left = lefts[depth];
    lefts[depth] += weight[node];
    lefts[depth + 1] = left;
    if (weight[node] >= least) visible.push([node++, left]);
    else node = tree.end[node];
  }
  return visible;
}

function frameBox(node, left, width, pixels) {
  const box = element("div", { "data-node": node }, width * pixels > 28 ? shortName(nameOf(node)) : "");
  box.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${tree.depth(node) * FRAME_HEIGHT}px;` +
    `background:${colourOf(node)}`;
  box.classList.toggle("match", Boolean(matching[tree.nameId(node)]));
  return box;
}

function describe(node) {
  const faults = `${tree.countMark(node)}${count(tree.count[node])} ${noun} (${percent(tree.count[node], tree.count[0])})`;
  const time = `, ${tree.timeMark(node)}${duration(tree.time[node])} (${percent(tree.time[node], tree.time[0])})`;
  return `${faults}${timed ? time : ""}: ${nameOf(node)}`;
}

// A match inside a match is counted once.
function showMatched() {
  const weight = weights();
  let sum = 0;
  let mark = "";
  for (let node = 1; matching.length && node < tree.size; ) {
    const matches = matching[tree.nameId(node)];
    sum += matches ? weight[node] : 0;
    if (matches) mark ||= byTime ? tree.timeMark(node) : tree.countMark(node);
    node = matches ? tree.end[node] : node + 1;
  }
  const amount = byTime ? duration(sum) : `${count(sum)} ${noun}`;
  byId("matched").textContent = matching.length ? `${mark}${amount} (${percent(sum, weight[0])}) under matches` : "";
}

function paintFlame() {
  const flame = byId("flame");
  const pixels = flame.clientWidth || 1000;
  if (!weights()[zoomed]) zoomed = 0;
  const whole = weights()[zoomed];
  let visible = [];
  for (let least = (2 * whole) / pixels; whole && least <= whole; least *= 2) {
    visible = visibleNodes(least);
    if (visible.length <= MOST_BOXES) break;
  }
  const boxes = visible.map(([node, left]) => frameBox(node, left / whole, weights()[node] / whole, pixels));
  for (let node = tree.parent[zoomed]; node >= 0; node = tree.parent[node]) {
    boxes.push(frameBox(node, 0, 1, pixels));
    boxes.at(-1).classList.add("outer");
  }
  flame.replaceChildren(...boxes);
  flame.style.height = `${(Math.max(0, ...visible.map(([node]) => tree.depth(node))) + 1) * FRAME_HEIGHT}px`;
  byId("reset").disabled = zoomed === 0;
  byId("frame").textContent = zoomed ? describe(zoomed) : "Callers are above; blue is the kernel. Click to zoom.";
  showMatched();
}

function zoomTo(node) {
  zoomed = node;
  paintFlame();
}

byId("flame").addEventListener("click", ({ target }) => target.dataset.node && zoomTo(Number(target.dataset.node)));
byId("flame").addEventListener("mouseover", ({ target }) => {
  if (!target.dataset.node) return;
  target.title = describe(Number(target.dataset.node));
  byId("frame").textContent = target.title;
});
byId("reset").addEventListener("click", () => zoomTo(0));
byId("search").addEventListener("input", ({ target }) => {
  const wanted = target.value.toLowerCase();
  matching = wanted ? tree.names.map((name) => name.toLowerCase().includes(wanted)) : [];
  paintFlame();
});
painters.push(paintFlame);
