// The findings of `faultctl explain`.

const OPEN_FINDINGS = 3;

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

function ownLine({ caller, stack }) {
  const source = stack?.find((frame) => frame.function === caller)?.source;
  return caller && shortName(caller) + (source ? `, ${basename(source)}` : "");
}

function findingCard(finding) {
  const paragraph = (label, text) => (text ? element("p", {}, element("b", {}, label), text) : "");
  const facts = [
    finding.comm && processName(finding),
    finding.faults && `${estimateMark(finding, "faults")}${count(finding.faults)} faults`,
    finding.time_ns && estimateMark(finding, "time_ns") + duration(finding.time_ns),
    finding.growth_bytes_per_second && `~${bytes(finding.growth_bytes_per_second)}/s`,
    finding.time_left_ns && `at its limit in ~${duration(finding.time_left_ns)}`,
  ];
  return element("article", { class: "finding" },
    element("h3", {}, `${finding.id} `, element("span", { class: "hint" }, facts.filter(Boolean).join(" · "))),
    paragraph("At: ", ownLine(finding)),
    paragraph("", finding.summary),
    adviceParagraph(finding),
    paragraph("Saves: ", finding.saving_ns && `about ${duration(finding.saving_ns)}`),
    paragraph("Price: ", finding.tradeoff),
    stackDetails("Faulting stack", finding.stack),
    stackDetails("Released by", finding.released_by));
}

function chosenFindings() {
  const programs = new Set(chosenPrograms());
  const wasGoingOn = ({ comm, since, until }) =>
    programs.has(comm) && isInSpan(stepAt(since ?? -Infinity), stepAt(until ?? Infinity));
  return data.findings.rows.filter((finding) => isAboutChosenProcess(finding) && (!hasSpan() || wasGoingOn(finding)));
}

function paintFindings() {
  const box = byId("findings");
  if (!data.findings) {
    return box.replaceChildren(hint("Findings need each fault's time and cause, which this profile lacks."));
  }
  const cards = chosenFindings().map(findingCard);
  box.replaceChildren(...(cards.length ? cards.splice(0, OPEN_FINDINGS) : [element("p", {}, "No findings.")]));
  if (cards.length) box.append(element("details", {}, element("summary", {}, `${cards.length} more`), ...cards));
  if (hasSpan()) {
    box.append(hint("A finding's figures cover the whole report. To judge this span alone, give faultctl explain ",
      element("code", { id: "window" }, windowOptions(state.from, state.to))));
  }
  if (isNarrowed()) return;
  box.append(...data.findings.notes.filter((note) => !data.caveats.includes(note)).map((note) => hint(note)));
}

painters.push(paintFindings);
