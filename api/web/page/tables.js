// The tables of operators and of one operator's subtasks. A row of either stands for some subtasks.

const counted = (field, show = count) => ({ subtasks }) => (total(subtasks, field) > 0 ? show(total(subtasks, field)) : "");
const metered = (field) => ({ subtasks }) => meter(most(subtasks, field));

const COLUMNS = {
  "in/s": counted("in_per_second"),
  "out/s": counted("out_per_second"),
  in: counted("records_in"),
  out: counted("records_out"),
  busy: metered("busy"),
  "held back": metered("held_back"),
  queue: metered("queue_fill"),
  keys: counted("keys"),
  state: counted("state_bytes", bytes),
  watermark: ({ watermark }) => (watermark === null ? "" : eventTime(watermark)),
  late: counted("late"),
  malformed: counted("malformed"),
  unmatched: counted("unmatched"),
  lag: counted("lag"),
  sent: counted("bytes_sent", bytes),
};

/** A column with nothing in it is left out. */
function table(columns, rows) {
  const cells = Object.entries(columns).map(([title, show]) => [title, rows.map(show)])
    .filter(([, values]) => values.some((value) => value !== ""));
  return html("div", { class: "scroll" }, html("table", {},
    html("tr", {}, ...cells.map(([title]) => html("th", {}, title))),
    ...rows.map((row, at) => html("tr", { class: row.tone ?? "" }, ...cells.map(([, values]) => html("td", {}, values[at]))))));
}

function drawTable(card, heading, columns, rows) {
  const { scrollLeft = 0, scrollTop = 0 } = card.lastElementChild ?? {};
  card.replaceChildren(heading, table(columns, rows));
  card.lastElementChild.scrollTo(scrollLeft, scrollTop);
}

function skewCell(operator) {
  if (operator.subtasks.length === 1) return "";
  const greatest = most(operator.subtasks, rateField(operator));
  return html("span", { class: skew(operator) > 1.5 ? "warn" : "" }, `${skew(operator).toFixed(1)}× `,
    bars(operator.subtasks.map((subtask) => subtask[rateField(operator)] / greatest || 0)));
}

function drawOperators(card, operators, marks) {
  const heading = html("h2", {}, "Operators",
    html("span", { class: "hint" }, "shares are the greatest among the subtasks; skew is the fullest one's records over the mean"));
  drawTable(card, heading, { operator: ({ name }) => name, subtasks: ({ subtasks }) => `${subtasks.length}`, skew: skewCell, ...COLUMNS },
    operators.map((operator, index) => ({ ...operator, tone: marks.get(index)?.tone })));
}

function summary({ counts, sum }) {
  const values = counts.reduce((all, each) => all + each);
  return values > 0 ? `${count(values)}, mean ${count(sum / values)}` : "0";
}

/** A column for each metric that the operator's function has made. */
function ownColumns(operator) {
  const kinds = [["counters", "counter", count], ["gauges", "gauge", count], ["histograms", "histogram", summary]];
  return Object.fromEntries(kinds.flatMap(([group, kind, show]) =>
    operator.subtasks.flatMap((subtask) => Object.keys(subtask[group])).map((name) =>
      [`${name} (${kind})`, (row) => (Object.hasOwn(row[group], name) ? show(row[group][name]) : "")])));
}

function drawSubtasks(card, operator, ranks) {
  const heading = html("h2", {}, `Subtasks of ${quoted(operator.name)}`, html("span", { class: "hint" }, "choose another in the graph"));
  const columns = { subtask: (_, at) => `${at + 1}`, rank: (_, at) => (ranks > 1 ? `${at % ranks}` : ""), ...COLUMNS, ...ownColumns(operator) };
  drawTable(card, heading, columns, operator.subtasks.map((subtask) => ({ ...subtask, subtasks: [subtask] })));
}
