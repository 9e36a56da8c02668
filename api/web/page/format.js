// Elements and numbers. Whatever comes from the job goes into the page as a text node, never as markup.

function filled(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

/**
 * Gives `parent` these children by changing the ones that it has, so that focus, scrolling and selection survive. A node
 * stands in for a new one of the same tag and `data-key`.
 */
function update(parent, ...children) {
  const unused = [...parent.childNodes];
  let next = parent.firstChild;
  for (const child of children.filter((each) => each !== "")) {
    const wanted = child instanceof Node ? child : new Text(child);
    const at = unused.findIndex((node) => node.nodeName === wanted.nodeName && node.dataset?.key === wanted.dataset?.key);
    if (at < 0) {
      parent.insertBefore(wanted, next);
      continue;
    }
    unused.splice(0, at).forEach((node) => node.remove());
    updateNode(unused.shift(), wanted);
    next = unused[0] ?? null;
  }
  unused.forEach((node) => node.remove());
}

/** Text that is selected stays as it is, so that it can be copied. */
function updateNode(node, wanted) {
  if (node instanceof Text) {
    const selection = getSelection();
    if (node.data !== wanted.data && (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(node))) node.data = wanted.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else if (name === "style") node.style.cssText = value; // The content security policy forbids setting the attribute.
    else node.setAttribute(name, value);
  }
  update(node, ...wanted.childNodes);
}

const total = (subtasks, field) => subtasks.reduce((sum, subtask) => sum + subtask[field], 0);
const most = (subtasks, field) => Math.max(...subtasks.map((subtask) => subtask[field]));
const hasEnded = (job) => !["starting", "running", "degraded", "restarting", "failing"].includes(job.status);
const isSource = (operator) => operator.inputs.length === 0;

/** The records a second that a subtask handles. */
const rateField = (operator) => (isSource(operator) ? "out_per_second" : "in_per_second");

/** How many times its fair share the fullest subtask handles. */
function skew(operator) {
  const field = rateField(operator);
  return (most(operator.subtasks, field) * operator.subtasks.length) / total(operator.subtasks, field) || 1;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const count = (number) => compact.format(number);
const percent = (share) => `${Math.round(100 * share)}%`;
const quoted = (name) => `“${name}”`;

function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 4);
  return `${count(size / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function span(seconds) {
  const units = [["days", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const [unit, length] = units.find(([, each]) => seconds >= (each > 1 ? 2 * each : 1)) ?? ["ms", 0.001];
  return `${Number((seconds / length).toPrecision(3))} ${unit}`;
}

/** In the reader's zone, with the date unless that is today. */
function clockTime(millis) {
  const date = new Date(millis);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

const END_OF_TIME = 2 ** 62;

function eventTime(millis) {
  if (millis === null) return "none yet";
  if (millis >= END_OF_TIME) return "ended";
  const date = new Date(millis);
  return Number.isNaN(date.getTime()) ? `${millis} ms` : date.toISOString().replace("T", " ").replace(/(\.000)?Z/, "");
}

/** A small upright bar for each share. Past a dozen, each stands for the greatest of a few neighbours. */
function bars(shares) {
  const group = Math.ceil(shares.length / 12);
  const heights = Array.from({ length: Math.ceil(shares.length / group) }, (_, at) =>
    Math.max(...shares.slice(at * group, (at + 1) * group)));
  return html("span", { class: "bars" },
    ...heights.map((share) => html("i", {}, html("b", { style: { height: percent(share) } }))));
}

const meter = (share) =>
  html("span", {}, percent(share), html("span", { class: "meter" }, html("b", { style: { width: percent(share) } })));
