// The time axis that all charts share. A position on it is counted in steps.

const SECOND = 1e9;
const DAY = 86400 * SECOND;
const { steps, step_ns: stepNs } = data.axis;
const axisStartNs = BigInt(data.axis.start_ns);
const axisStart = Number(axisStartNs) / SECOND;
// Smaller times are of a recording's own clock.
const isUnixTime = (seconds) => seconds > 1e9 && seconds < 1e11;
// A short run reads better as the time since its start.
const showsClock = isUnixTime(axisStart) && stepNs >= SECOND;

const secondsAt = (step) => axisStart + (step * stepNs) / SECOND;
const stepAt = (seconds) => ((seconds - axisStart) * SECOND) / stepNs;
const isoTime = (seconds) => new Date(Math.round(seconds * 1000)).toISOString();
const dateAndTime = (seconds) => isoTime(seconds).slice(0, 19).replace("T", " ");
const monthAndDay = (seconds) =>
  new Date(seconds * 1000).toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
const timeOfDay = (seconds, precisionNs) => isoTime(seconds).slice(11, precisionNs < 60 * SECOND ? 19 : 16);

function stepLabel(step) {
  const seconds = secondsAt(step);
  if (!showsClock) return duration(step * stepNs);
  const hasDays = monthAndDay(axisStart) !== monthAndDay(secondsAt(steps));
  return (hasDays ? `${monthAndDay(seconds)} ` : "") + timeOfDay(seconds, stepNs);
}

// The options of faultctl for the steps from `from` up to `to`.
function windowOptions(from, to) {
  const text = (ns) => `${ns / 1000000000n}.${String(ns % 1000000000n).padStart(9, "0")}`.replace(/\.?0+$/, "");
  const nsAt = (step) => axisStartNs + BigInt(step) * BigInt(stepNs);
  return `--since ${text(nsAt(from))} --until ${text(nsAt(to) - 1n)}`;
}

// Round values from 0 up to `most`.
function ticks(most, wanted) {
  const power = 10 ** Math.floor(Math.log10(most / wanted));
  const step = [1, 2, 5, 10].find((factor) => most / (factor * power) <= wanted) * power;
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
}

// At most about `wanted` pairs of a position and its label.
function timeTicks(wanted) {
  const length = steps * stepNs;
  if (!showsClock) return ticks(length, wanted).map((ns) => [ns / stepNs, duration(ns)]);
  const gaps = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const gap = gaps.find((seconds) => length / SECOND / seconds <= wanted) ?? 86400 * Math.ceil(length / DAY / wanted);
  const unit = Math.min(gap, 86400);
  const found = [];
  for (let at = Math.ceil(axisStart / unit) * unit; at <= secondsAt(steps); at += gap) {
    found.push([stepAt(at), at % 86400 ? timeOfDay(at, gap * SECOND) : monthAndDay(at)]);
  }
  return found;
}
