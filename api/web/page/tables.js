// The tables of operators and of one operator's subtasks. A row of either stands for some subtasks.

const counted = (field, show = count) => ({ subtasks }) => (total(subtasks, field) > 0 ? show(total(subtasks, field)) : "");

/** A rate of zero shows once there is a total, so that its column does not come and go with a sparse input. */
const rated = (rate, sum) => ({ subtasks }) => (total(subtasks, sum) > 0 ? count(total(subtasks, rate)) : "");
const metered = (field) => ({ subtasks }) => meter(most(subtasks, field));

const COLUMNS = {
  "in/s": rated("in_per_second", "records_in"),
  "out/s": rated("out_per_second", "records_out"),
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
  lag: ({ subtasks }) => (subtasks.some(({ lag }) => lag !== null) ? count(total(subtasks, "lag")) : ""),
  sent: counted("bytes_sent", bytes),
};

/** A column with nothing in it is left out. */
function table(columns, rows, attributesOf = () => ({})) {
  const cells = Object.entries(columns).map(([title, show]) => [title, rows.map(show)])
    .filter(([, values]) => values.some((value) => value !== ""));
  return html("div", { class: "scroll" }, html("table", {},
    html("tr", {}, ...cells.map(([title]) => html("th", { "data-key": title }, title))),
    ...rows.map((_, at) => html("tr", attributesOf(at), ...cells.map(([title, values]) => html("td", { "data-key": title }, values[at]))))));
}

function skewCell(operator) {
  if (operator.subtasks.length === 1) return "";
  const greatest = most(operator.subtasks, rateField(operator));
  return html("span", { class: skew(operator) > 1.5 ? "warn" : "" }, `${skew(operator).toFixed(1)}× `,
    bars(operator.subtasks.map((subtask) => subtask[rateField(operator)] / greatest || 0)));
}

function drawOperators(card, operators, marks, selected) {
  const heading = html("h2", {}, "Operators",
    html("span", { class: "hint" }, "shares are the greatest among the subtasks; skew is the fullest one's records over the mean"));
  const nameCell = ({ name }, at) => html("button", { title: name, "aria-pressed": at === selected }, name);
  const columns = { operator: nameCell, subtasks: ({ subtasks }) => `${subtasks.length}`, skew: skewCell, ...COLUMNS };
  update(card, heading, table(columns, operators, (at) => ({ class: marks.get(at)?.tone ?? "", "data-index": at })));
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
  const heading = html("h2", {}, `Subtasks of ${quoted(operator.name)}`, html("span", { class: "hint" }, "choose another in the graph, or in the table above"));
  const columns = { subtask: (_, at) => `${at + 1}`, rank: (_, at) => (ranks > 1 ? `${at % ranks}` : ""), ...COLUMNS, ...ownColumns(operator) };
  update(card, heading, table(columns, operator.subtasks.map((subtask) => ({ ...subtask, subtasks: [subtask] }))));
}
