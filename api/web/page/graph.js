// Draws the job's graph in layers. They run from left to right, and turn back along the next row when the page is full.

const NODE = { width: 160, height: 50, gapX: 36, gapY: 18, lane: 14, turn: 34 };

/** Each operator comes after its inputs, and a chain from a source starts as late as it can. */
function depthsOf(operators) {
  const depths = [];
  for (const operator of operators) depths.push(Math.max(-1, ...operator.inputs.map(({ from }) => depths[from])) + 1);
  for (let index = operators.length - 1; index >= 0; --index) {
    const readers = depths.filter((_, other) => operators[other].inputs.some(({ from }) => from === index));
    if (readers.length > 0) depths[index] = Math.min(...readers) - 1;
  }
  return depths;
}

/** An edge that skips layers gets a place of its own in each, so that it crosses no operator. */
function layersOf(operators) {
  const depths = depthsOf(operators);
  const layers = Array.from({ length: Math.max(...depths) + 1 }, () => []);
  const add = (depth, place) => layers[depth][layers[depth].push({ depth, before: [], after: [], ...place }) - 1];
  const places = depths.map((depth) => add(depth, { height: NODE.height }));
  const edges = operators.flatMap((operator, to) => operator.inputs.map((input) => {
    const way = [places[input.from]];
    for (let depth = depths[input.from] + 1; depth < depths[to]; ++depth) way.push(add(depth, { height: NODE.lane }));
    way.push(places[to]);
    way.slice(1).forEach((place, at) => {
      place.before.push(way[at]);
      way[at].after.push(place);
    });
    return { input, way };
  }));
  return { layers, places, edges };
}

const heightOf = (layer) => layer.reduce((sum, place) => sum + place.height + NODE.gapY, 0);

/** Sorts each layer by where its neighbours are, a few times in each direction, so that few edges cross. */
function untangle(layers) {
  const stack = (layer) => layer.reduce((top, place) => {
    place.offset = top + (place.height + NODE.gapY) / 2;
    return top + place.height + NODE.gapY;
  }, -heightOf(layer) / 2);
  layers.forEach(stack);
  for (const side of ["before", "after", "before", "after", "before"]) {
    const pull = (place) => (place[side].length > 0 ? total(place[side], "offset") / place[side].length : place.offset);
    for (const layer of side === "before" ? layers : [...layers].reverse()) stack(layer.sort((a, b) => pull(a) - pull(b)));
  }
}

/** Gives each place its centre and direction. Returns the height of it all. */
function arrange(layers, width) {
  const fitting = (margins) => Math.max(1, Math.floor((width - margins + NODE.gapX) / (NODE.width + NODE.gapX)));
  const margin = fitting(0) < layers.length ? NODE.turn : 0;
  const columns = Math.min(fitting(2 * margin), layers.length);
  const step = Math.min((width - 2 * margin - NODE.width) / Math.max(columns - 1, 1), 1.6 * NODE.width);
  const left = (width - step * (columns - 1)) / 2;
  let top = 6;
  for (let first = 0; first < layers.length; first += columns) {
    const row = layers.slice(first, first + columns);
    const height = Math.max(...row.map(heightOf));
    const direction = (first / columns) % 2 === 0 ? 1 : -1;
    row.forEach((layer, at) => layer.forEach((place) => Object.assign(place, {
      x: left + step * (direction > 0 ? at : columns - 1 - at), y: top + height / 2 + place.offset, direction,
    })));
    top += height + 10;
  }
  return top - 10;
}

/** The queues that the bottleneck's chain reads, and whose senders wait. Others may fill too, but they are no cause. */
function backedUpInputs(operators, bottleneck) {
  let head = operators[bottleneck];
  while (head?.inputs.length === 1 && head.inputs[0].route === "chained") head = operators[head.inputs[0].from];
  const inputs = head?.inputs ?? [];
  return inputs.filter(({ from }) => most(operators[from].subtasks, "held_back") > 0.1 ||
    (inputs.length === 1 && most(head.subtasks, "queue_fill") >= 0.85));
}

function drawEdge({ input, way }, isBackedUp) {
  const exit = (place) => place.x + (place.direction * NODE.width) / 2;
  const entry = (place) => place.x - (place.direction * NODE.width) / 2;
  const pieces = way.slice(1).map((to, at) => {
    const from = way[at];
    const bend = from.direction === to.direction ? Math.abs(entry(to) - exit(from)) / 2 : 1.25 * NODE.turn;
    return `${at === 0 ? "M" : "L"}${exit(from)},${from.y} C${exit(from) + from.direction * bend},${from.y} ` +
      `${entry(to) - to.direction * bend},${to.y} ${entry(to)},${to.y}`;
  });
  const [from, to] = way.slice(-2);
  const kinds = ["edge", input.route !== "chained" && "exchange", input.side_output && "side", isBackedUp && "full"];
  const label = input.route === "by key" ? "key" : input.route === "broadcast" ? "all" : "";
  const labelX = from.direction === to.direction ? (exit(from) + entry(to)) / 2 : entry(to) + from.direction * NODE.turn / 2;
  return svg("g", { "data-from": input.from },
    svg("title", {}, input.side_output ? `side output ${quoted(input.side_output)}, ${input.route}` : input.route),
    svg("path", { class: kinds.filter(Boolean).join(" "), d: pieces.join(" ") }),
    svg("path", { class: "arrow", d: `M${entry(to)},${to.y} l${-7 * to.direction},-4 v8 z` }),
    svg("text", { class: "route", x: labelX, y: (from.y + to.y) / 2 - 5 }, label));
}

function drawNode(operator, index, place, mark, isSelected) {
  const style = {
    left: `${place.x - NODE.width / 2}px`, top: `${place.y - NODE.height / 2}px`,
    width: `${NODE.width}px`, height: `${NODE.height}px`,
  };
  const title = `${operator.name} (${operator.kind}), parallelism ${operator.subtasks.length}`;
  return html("button", { class: `node ${mark?.tone ?? ""}`, style, title, "data-index": index, "aria-pressed": isSelected },
    html("span", { class: "title" }, operator.name),
    html("span", { class: "muted" }, `${count(total(operator.subtasks, rateField(operator)))}/s`),
    bars(operator.subtasks.map((subtask) => subtask.busy)),
    mark ? html("span", { class: "pill" }, mark.label) : "");
}

function drawGraph(container, { operators, bottleneck }, marks, selected) {
  const { layers, places, edges } = layersOf(operators);
  const backedUp = backedUpInputs(operators, bottleneck);
  untangle(layers);
  container.style.height = `${arrange(layers, container.clientWidth)}px`;
  update(container, svg("svg", {}, ...edges.map((edge) => drawEdge(edge, backedUp.includes(edge.input)))),
    ...operators.map((operator, index) => drawNode(operator, index, places[index], marks.get(index), index === selected)));
}
