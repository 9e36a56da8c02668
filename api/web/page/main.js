// Asks for the job each second, and draws it.

const TONES = { running: "good", finished: "good", degraded: "bad", restarting: "bad", failing: "bad", failed: "bad" };
const MILLIS_BETWEEN_REQUESTS = 1000;

/** A process that is frozen accepts a connection, and never answers. */
const MILLIS_TO_ANSWER = 3000;

let latest = null;
let answeredAt = Date.now();
let isConnected = true;
let chosen = null;

function drawStatus(job) {
  const status = isConnected ? job?.status ?? "starting" : "disconnected";
  document.title = `${status} · ${job?.name ?? "Millrace"}`;
  document.body.classList.toggle("stale", !isConnected);
  byId("status").className = `pill ${TONES[status] ?? "warn"}`;
  byId("status").hidden = false;
  // Not by update(), as the status must change even if it is selected.
  const badge = isConnected ? status : `disconnected since ${clockTime(answeredAt)}`;
  if (byId("status").textContent !== badge) byId("status").textContent = badge;
  byId("offline").hidden = isConnected;
  update(byId("offline"), "The program does not answer: it has exited, is frozen or cannot be reached. The page keeps trying.",
    job ? ` What is greyed is from the run that started at ${clockTime(job.started)}, whose last known status was ` +
      `${quoted(job.status)}. It says nothing of any later run.` : "");
}

function drawHeader(job) {
  update(byId("name"), job?.name ?? "No job has started");
  const facts = job ? [`started at ${clockTime(job.started)}`] : [];
  if (job?.operators.length > 0) {
    facts.push(span(job.elapsed), `parallelism ${job.parallelism}${job.ranks > 1 ? ` in each of ${job.ranks} ranks` : ""}`);
  }
  update(byId("facts"), facts.join(" · "));
  byId("failure").hidden = !job?.error;
  update(byId("error"), job?.error ?? "");
}

function drawFigures(job) {
  const waiting = furthestBehind(job);
  const slow = interruption(job) ?? whySlow(job);
  const unfired = (waiting && interruption(job)) ?? whyUnfired(job, waiting);
  fillCard(byId("speed"), { title: "Why is my job slow?", ...slow });
  fillCard(byId("time"), { title: "Why has my window not fired?", ...unfired });
  const marks = new Map([unfired.mark, slow.mark].filter(Boolean).map((mark) => [mark.index, mark]));
  const selected = [chosen, slow.mark?.index, unfired.mark?.index, 0].find((index) => job.operators[index]);
  drawGraph(byId("graph"), job, marks, selected);
  drawThroughput(byId("throughput"), job);
  drawWatermark(byId("watermark"), job, waiting);
  drawCheckpoints(byId("checkpoints"), job);
  drawOperators(byId("operators"), job.operators, marks, selected);
  drawSubtasks(byId("subtasks"), job.operators[selected], job.ranks);
}

/** A job has no operators while it starts, or if it was refused. */
function redraw() {
  drawStatus(latest);
  drawHeader(latest);
  byId("figures").hidden = !latest?.operators.length;
  if (!byId("figures").hidden) drawFigures(latest);
}

async function refresh() {
  try {
    const response = await fetch("job.json", { signal: AbortSignal.timeout(MILLIS_TO_ANSWER) });
    if (!response.ok) throw new Error(response.statusText);
    latest = await response.json();
    [answeredAt, isConnected] = [Date.now(), true];
  } catch {
    isConnected = false;
  }
  setTimeout(refresh, MILLIS_BETWEEN_REQUESTS);
  redraw();
}

function choose(event) {
  const index = event.target.closest("[data-index]")?.dataset.index;
  if (index === undefined) return;
  chosen = Number(index);
  redraw();
}

byId("figures").addEventListener("click", choose);
// A row may move between the mouse's press and its release, which is then no click. A finger's press may start a swipe.
byId("figures").addEventListener("pointerdown", (event) => event.pointerType === "mouse" && choose(event));
window.addEventListener("resize", redraw);
refresh();
