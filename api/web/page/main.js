// Asks for the job each second, and draws it.

const TONES = { running: "good", finished: "good", failed: "bad", failing: "bad" };

let latest = null;
let chosen = null;

function drawHeader(job) {
  document.title = `${job.name} · Millrace`;
  byId("name").textContent = job.name;
  Object.assign(byId("status"), { hidden: false, textContent: job.status, className: `pill ${TONES[job.status] ?? "warn"}` });
  byId("facts").textContent =
    `${span(job.elapsed)} · parallelism ${job.parallelism}${job.ranks > 1 ? ` in each of ${job.ranks} ranks` : ""}`;
  byId("failure").hidden = job.error === "";
  if (byId("error").textContent !== job.error) byId("error").textContent = job.error;
}

function draw(job) {
  byId("job").hidden = false;
  drawHeader(job);
  const waiting = furthestBehind(job);
  const [slow, unfired] = [whySlow(job), whyUnfired(job, waiting)];
  fillCard(byId("speed"), slow);
  fillCard(byId("time"), unfired);
  const marks = new Map([unfired.mark, slow.mark].filter(Boolean).map((mark) => [mark.index, mark]));
  const selected = [chosen, slow.mark?.index, unfired.mark?.index, 0].find((index) => job.operators[index]);
  drawGraph(byId("graph"), job.operators, marks, selected);
  drawThroughput(byId("throughput"), job);
  drawWatermark(byId("watermark"), job, waiting);
  drawCheckpoints(byId("checkpoints"), job);
  drawSubtasks(byId("subtasks"), job.operators[selected], job.ranks);
  drawOperators(byId("operators"), job.operators, marks);
}

function redraw() {
  if (latest) draw(latest);
  else byId("name").textContent = "No job has started";
}

async function refresh() {
  try {
    latest = await (await fetch("job.json")).json();
    byId("offline").hidden = true;
  } catch {
    byId("offline").hidden = false;
  }
  setTimeout(refresh, 1000);
  redraw();
}

// A redraw may come between a press and its release, so the mouse is not left to make a click.
for (const action of ["pointerdown", "click"]) {
  byId("graph").addEventListener(action, (event) => {
    const index = event.target.closest(".node")?.dataset.index;
    if (index === undefined) return;
    chosen = Number(index);
    redraw();
  });
}
window.addEventListener("resize", redraw);
refresh();
