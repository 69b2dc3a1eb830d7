// The cells of include/views/breakdown.h, and their sums. These follow lib/query/sums.c, so that the page's
// figures are those of `faultctl report`.

const CELL_FIELDS = ["process", "site", "mapping", "node", "firstStep", "lastStep", "latency", "scope", "traits",
  "count", "time", "bytes"];
const SCOPE = { measured: 0, whole: 1, process: 2, processAndTime: 3 };
const TRAIT = {
  untraced: 1, read: 2, write: 4, major: 8, hasSeverity: 16, timed: 32, hasCause: 64, sampled: 128, skipped: 256,
  typical: 512, uncertain: 1024,
};

const allCells = Array.from({ length: data.cells.length / CELL_FIELDS.length }, (_, index) => {
  const cell = {};
  CELL_FIELDS.forEach((field, at) => { cell[field] = data.cells[index * CELL_FIELDS.length + at]; });
  return cell;
});
delete data.cells;

// Time or bytes, which some of the faults may lack.
class Measure {
  sum = 0;
  known = 0;
  skipped = 0;
  typicalSum = 0;
  typical = 0;

  add(cell, value, isKnown, hasValue) {
    this.sum += value;
    if (isKnown) this.known += cell.count;
    if (!hasValue && cell.traits & TRAIT.skipped) this.skipped += cell.count;
    if (hasValue && cell.traits & TRAIT.typical) {
      this.typical += cell.count;
      this.typicalSum += value;
    }
  }

  total(faults) {
    if (!this.known) return null;
    return (this.sum * (faults - this.skipped)) / this.known +
      (this.typical ? (this.typicalSum * this.skipped) / this.typical : 0);
  }
}

class Sums {
  count = 0;
  reads = 0;
  writes = 0;
  major = 0;
  withSeverity = 0;
  isSampled = false;
  time = new Measure();
  bytes = new Measure();

  add(cell) {
    const { count: faults, traits } = cell;
    this.count += faults;
    if (traits & TRAIT.read) this.reads += faults;
    if (traits & TRAIT.write) this.writes += faults;
    if (traits & TRAIT.major) this.major += faults;
    if (traits & TRAIT.hasSeverity) this.withSeverity += faults;
    if (traits & TRAIT.sampled) this.isSampled = true;
    this.time.add(cell, cell.time, traits & TRAIT.timed, cell.latency);
    this.bytes.add(cell, cell.bytes, traits & TRAIT.hasCause, traits & TRAIT.hasCause);
  }

  // With the fields of a report's row. A filter on sampled detail makes every count an estimate.
  row(countIsEstimate = false) {
    const unsure = countIsEstimate || data.summary.totals.estimated.includes("faults");
    const lacks = (known) => unsure || this.isSampled || known !== this.count;
    return {
      count: this.count,
      reads: this.reads,
      writes: this.writes,
      major: this.withSeverity ? this.major : null,
      time_ns: this.time.total(this.count),
      bytes: this.bytes.total(this.count),
      estimated: [
        ...(unsure ? ["count", "percent", "reads", "writes"] : []),
        ...(this.withSeverity !== this.count ? ["major"] : []),
        ...(lacks(this.time.known) ? ["time_ns", "p99_ns"] : []),
        ...(lacks(this.bytes.known) ? ["bytes"] : []),
      ],
    };
  }
}

function sumOf(cells) {
  const sums = new Sums();
  for (const cell of cells) sums.add(cell);
  return sums;
}

// A Map from each value of the field to its cells.
function groupBy(cells, field) {
  const groups = new Map();
  for (const cell of cells) {
    if (groups.has(cell[field])) groups.get(cell[field]).push(cell);
    else groups.set(cell[field], [cell]);
  }
  return groups;
}

// The count and time of each class of durations, from the shortest.
function latencyClasses(cells) {
  const classes = [];
  for (const cell of cells.filter(({ latency }) => latency)) {
    classes[cell.latency] ??= { count: 0, time: 0 };
    classes[cell.latency].count += cell.count;
    classes[cell.latency].time += cell.time;
  }
  return classes;
}

// The mean of the class that holds it.
function percentile(cells, share) {
  const classes = latencyClasses(cells).filter(Boolean);
  let left = share * classes.reduce((sum, bin) => sum + bin.count, 0);
  const found = classes.find((bin) => (left -= bin.count) <= 0);
  return found ? found.time / found.count : null;
}

// Where samples decided the stacks of some of a program's faults, any of its stacks may have too many or too few.
function uncertainPrograms(cells) {
  return new Set(cells.filter((cell) => cell.traits & TRAIT.uncertain).map((cell) => sites[cell.site].comm));
}
