// The cards that show the job's last ten minutes.

const CHART = { height: 104, top: 16, bottom: 88 };

/** `field` is a number in each moment of the history, or null. With `stems`, each is a bar, and not part of a line. */
function chart(card, history, field, { show, fromZero = true, stems = false }) {
  const points = history.filter((moment) => moment[field] !== null);
  if (points.length === 0 || history.length < 2) return "";
  const values = points.map((moment) => moment[field]);
  const [low, high] = [fromZero ? 0 : Math.min(...values), Math.max(...values)];
  const [start, end] = [history[0].seconds, history.at(-1).seconds];
  const width = card.clientWidth - 32;
  const x = (moment) => 2 + ((width - 4) * (moment.seconds - start)) / (end - start);
  const y = (moment) => CHART.bottom - (CHART.bottom - CHART.top - 4) * ((moment[field] - low) / (high - low) || 0);
  const line = points.map((moment) => `${x(moment)},${y(moment)}`).join(" L");
  const shapes = stems
    ? [svg("path", { class: "stem", d: points.map((moment) => `M${x(moment)},${CHART.bottom} V${y(moment)}`).join(" ") })]
    : [svg("path", { class: "area", d: `M${line} V${CHART.bottom} H${x(points[0])} z` }),
      svg("path", { class: "curve", d: `M${line}` })];
  return svg("svg", { class: "chart", height: CHART.height, role: "img", "aria-label": `up to ${show(high)}` },
    svg("path", { class: "axis", d: `M0,${CHART.top} H${width} M0,${CHART.bottom} H${width}` }),
    ...shapes,
    svg("text", { y: CHART.top - 5 }, show(high)),
    svg("text", { y: CHART.height - 2 }, `${span(Math.round(end - start))} ago`),
    svg("text", { x: width, y: CHART.height - 2, "text-anchor": "end" }, "now"));
}

function fillCard(card, { title, headline, details = [], tone = "" }, ...more) {
  card.className = `card ${tone}`;
  update(card, html("h2", {}, title), html("p", { class: "headline" }, headline),
    ...details.filter(Boolean).map((text) => html("p", { class: "muted" }, text)), ...more);
}

function drawThroughput(card, job) {
  const sources = job.operators.filter(isSource).flatMap((source) => source.subtasks);
  const lag = sources.some((subtask) => subtask.lag !== null) ? `, and Kafka has ${count(total(sources, "lag"))} more` : "";
  fillCard(card, {
    title: "Throughput",
    headline: `${count(total(sources, "out_per_second"))} records a second`,
    details: [`${count(job.records_read)} read${job.progress === null ? "" : `, ${percent(job.progress)} of the input`}${lag}`],
  }, chart(card, job.history, "read_per_second", { show: (rate) => `${count(rate)}/s` }));
}

function drawWatermark(card, job, waiting) {
  const late = total(job.operators.flatMap((operator) => operator.subtasks), "late");
  fillCard(card, {
    title: "Watermark, in UTC",
    headline: waiting ? eventTime(waiting.watermark) : "No event time",
    details: [waiting && `${count(late)} late records`],
  }, chart(card, job.history, "watermark", { show: eventTime, fromZero: false }));
}

function drawCheckpoints(card, { checkpoints, history }) {
  const { completed, age, duration, restarts, restored_from: source } = checkpoints;
  fillCard(card, {
    title: "Checkpoints",
    headline: completed > 0 ? `${completed} taken, the last ${span(age)} ago` : "None taken",
    details: [completed > 0 && `${bytes(checkpoints.bytes)} in ${span(duration)}`,
      source && `Resumed from ${source}`, restarts > 0 && `Restarts: ${restarts}`],
  }, chart(card, history, "checkpoint_bytes", { show: bytes, stems: true }));
}
