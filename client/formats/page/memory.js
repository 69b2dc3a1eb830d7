// Who holds the resident memory, as in `faultctl resident`.

const MEMORY_COLUMNS = [
  { ...numberColumn("resident_bytes", "Resident", bytes), sortsFirst: true },
  numberColumn("growth_bytes", "Growth", (size) => (size < 0 ? "−" : "") + bytes(Math.abs(size))),
  numberColumn("touched_bytes", "Touched", bytes),
  wordColumn("pid", "PID"),
  wordColumn("comm", "Name"),
  textColumn("caller", "Caller", shortName),
  textColumn("caller_source", "Source", basename),
];

byId("memory-section").hidden = !data.resident?.rows.length;
if (data.resident?.rows.length) {
  const ownNotes = data.resident.notes.filter((note) => !data.caveats.includes(note));
  byId("memory-notes").append(...ownNotes.map((note) => hint(note)));
  painters.push(tablePainter(byId("memory"), () => data.resident.rows.filter(isAboutChosenProcess), MEMORY_COLUMNS));
}
