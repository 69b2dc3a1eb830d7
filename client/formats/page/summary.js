// The heading, the totals and the findings.

const OPEN_FINDINGS = 3;

function firstFew(values) {
  const distinct = [...new Set(values.filter((value) => value !== null))];
  return distinct.slice(0, 3).join(", ") + (distinct.length > 3 ? " and others" : "");
}

function showHeading() {
  const programs = firstFew(data.programs.rows.map((row) => row.comm));
  const { since, until } = data.summary.window;
  const parts = [firstFew(data.programs.rows.map((row) => row.host))];

  // Smaller times are of a recording's own clock.
  if (since > 1e9) parts.push(`${new Date(since * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`);
  if (since !== null) parts.push(duration((until - since) * 1e9));
  document.title = (noun === "faults" ? "Page faults" : "Memory accesses") + (programs ? ` of ${programs}` : "");
  byId("title").textContent = document.title;
  byId("subtitle").textContent = parts.filter(Boolean).join(" · ");
  byId("caveats").append(...data.caveats.map((text) => element("p", { class: "caveat" }, text)));
  byId("footer").textContent = `Made by faultctl ${data.version}.`;
  if (totals.estimated.length) byId("caveats").append(hint("~ marks an estimate."));
}

function showTotals() {
  const tiles = [
    ["faults", noun === "faults" ? "Faults" : "Accesses", count],
    ["time_ns", "Time in faults", duration],
    ["major", "Major", count],
    ["bytes", "Zeroed, copied or read", bytes],
    ["untraced", "Untraced", count],
    ["lost", "Lost", count],
  ];
  for (const [field, label, format] of tiles.filter(([name]) => totals[name] !== null)) {
    const value = element("dd", {}, estimateMark(totals, field) + format(totals[field]));
    const style = field === "lost" && totals.lost ? { class: "alarm" } : {};
    byId("totals").append(element("div", style, element("dt", {}, label), value));
  }
}

function stackDetails(label, stack) {
  if (!stack?.length) return "";
  const frames = stack.map((frame) =>
    element("li", {}, `${frame.function ?? frame.ip} `, element("span", { class: "hint" }, frame.source ?? "")));
  return element("details", {}, element("summary", {}, label), element("ol", {}, ...frames));
}

// The settings that end the advice are set apart, to be copied.
function adviceParagraph({ advice, settings }) {
  const words = settings ? advice.slice(0, -settings.length) : advice;
  return element("p", {}, element("b", {}, "Fix: "), words, settings ? element("code", {}, settings) : "");
}

function findingCard(finding) {
  const paragraph = (label, text) => (text ? element("p", {}, element("b", {}, label), text) : "");
  const facts = [
    finding.pid && `${finding.comm ?? "PID"} ${finding.pid}`,
    finding.faults && `${estimateMark(finding, "faults")}${count(finding.faults)} faults`,
    finding.time_ns && estimateMark(finding, "time_ns") + duration(finding.time_ns),
  ];
  return element("article", { class: "finding" },
    element("h3", {}, finding.id, element("span", { class: "hint" }, facts.filter(Boolean).join(" · "))),
    paragraph("", finding.summary),
    adviceParagraph(finding),
    paragraph("Price: ", finding.tradeoff),
    stackDetails("Faulting stack", finding.stack),
    stackDetails("Released by", finding.released_by));
}

function showFindings() {
  const box = byId("findings");
  if (!data.findings) {
    box.append(hint("Findings need each fault's time and cause, which this profile lacks."));
    return;
  }
  const cards = data.findings.rows.map(findingCard);
  box.append(...cards.splice(0, OPEN_FINDINGS));
  if (cards.length) box.append(element("details", {}, element("summary", {}, `${cards.length} more`), ...cards));
  if (!data.findings.rows.length) box.append(element("p", {}, "No findings."));
  box.append(...data.findings.notes.filter((note) => !data.caveats.includes(note)).map(hint));
}

showHeading();
showTotals();
showFindings();
