// The two questions at the top of the page. Each answer may mark an operator in the graph.

/** For operators that more subtasks cannot help, by the call that made them. */
const CURES = {
  map_async: "Raise the capacity in its AsyncOptions, so that more calls are in flight. If its function blocks, move that work into result.run(task).",
  for_each: "for_each(f) has one subtask, to keep order. sink_to(f) runs in parallel.",
  pull: "It waits for your code to call next().",
};

function cureFor(operator, job) {
  const { kind, subtasks } = operator;
  if (Object.hasOwn(CURES, kind)) return CURES[kind];
  if (operator.is_serial) {
    return /^(print|write_|sink_to)/.test(kind)
      ? "Most of that is writing, which one subtask does. It needs a faster destination, or fewer records."
      : "It has one subtask at any parallelism. Make it cheaper, or split its work with key_by().";
  }
  // Records are counted a batch at a time, so slow subtasks may look skewed by their rates alone.
  if (skew(operator) > 1.5 && most(subtasks, "busy") * subtasks.length > 1.5 * total(subtasks, "busy")) {
    const fullest = subtasks.findIndex((subtask) => subtask[rateField(operator)] === most(subtasks, rateField(operator)));
    return `It is skewed: subtask ${fullest + 1} of ${subtasks.length} gets ${percent(skew(operator) / subtasks.length)} ` +
      "of its records, so more subtasks would help little. " +
      (isSource(operator) ? "Spread its input over more partitions." : "Choose a finer key, or call rebalance() if order does not matter.");
  }
  if (kind === "from_source") return "Make it cheaper, or call set_parallelism(n) on it and have each subtask read a share of the input.";
  const widen = subtasks.length === job.parallelism * job.ranks
    ? "raise the job's parallelism" : "give it more subtasks with set_parallelism(n)";
  return `Make it cheaper, or ${widen}.${kind === "map" ? " If it waits for a service, use map_async." : ""}`;
}

/** Both questions have this answer while an error keeps the job from running. */
function interruption(job) {
  if (job.status === "failing") return { tone: "bad", headline: "The job has failed, and is winding down" };
  if (job.status !== "restarting") return undefined;
  return { tone: "bad", headline: "The job has failed, and waits to restart",
    details: [job.restarts_in > 0 ? `It tries again in ${span(Math.ceil(job.restarts_in))}.` : "It is starting again."] };
}

function whySlow(job) {
  const troubled = job.operators.findIndex((operator) => operator.trouble);
  if (troubled >= 0) {
    return { tone: "bad", headline: `${quoted(job.operators[troubled].name)} is in trouble`,
      details: job.operators.filter((operator) => operator.trouble).map(({ name, trouble }) => `${quoted(name)}: ${trouble}`),
      mark: { index: troubled, tone: "bad", label: "in trouble" } };
  }
  const operator = job.operators[job.bottleneck];
  const is = hasEnded(job) ? "was" : "is";
  if (!operator) {
    return { tone: job.error ? "" : "good", headline: `It ${is} keeping up with its input`,
      details: [`Every worker ${is} idle for much of the time.`] };
  }
  return {
    tone: "bad", headline: `${quoted(operator.name)} ${is} the bottleneck`,
    details: [`It ${is} busy ${percent(most(operator.subtasks, "busy"))} of the time. ${cureFor(operator, job)}`,
      job.bottleneck_is_stuck && "It has been on one batch for seconds, so its calls are slow, or one is stuck."],
    mark: { index: job.bottleneck, tone: "bad", label: "bottleneck" },
  };
}

/** Of the operators with windows, joins or timers, the first of those whose watermark is the least. */
function furthestBehind(job) {
  const time = (operator) => operator.watermark ?? -Infinity;
  return job.operators.filter((operator) => operator.waits_for_watermark)
    .reduce((least, operator) => (least && time(least) <= time(operator) ? least : operator), undefined);
}

const standing = (waiting) => `The watermark of ${quoted(waiting.name)}: ${eventTime(waiting.watermark)}.`;
const inputName = (job, { source, part }) => quoted(job.operators[source].name) + (part ? `, ${part},` : "");
const culpritOf = (job, { input }) => (input ? `${inputName(job, input)} holds time back` : "Every input is idle");

/** The server puts the alarming ones first. */
function describeStalls(job) {
  const [first, ...others] = job.stalls;
  const stillness = ({ waiting, length }) => `${standing(job.operators[waiting])} It has not moved for ${span(Math.round(length))}.`;
  return {
    tone: first.is_alarming ? "warn" : "", headline: culpritOf(job, first),
    details: [first.advice, stillness(first), ...others.map((stall) => `${culpritOf(job, stall)}. ${stall.advice} ${stillness(stall)}`)],
    mark: first.is_alarming && first.input ? { index: first.input.source, tone: "warn", label: "holds time back" } : undefined,
  };
}

function whyUnfired(job, waiting) {
  if (!waiting) return { headline: "Nothing waits for event time", details: ["The job has no such windows, joins or timers."] };
  if (waiting.watermark >= END_OF_TIME) return { tone: "good", headline: "The input has ended, and every window has fired" };
  if (hasEnded(job)) return { headline: "The job ended before its input did", details: [standing(waiting)] };
  if (job.stalls.length > 0) return describeStalls(job);
  const slowest = waiting.slowest_input;
  const trouble = job.operators[slowest?.source]?.trouble;
  if (trouble) return { tone: "warn", headline: `${inputName(job, slowest)} is in trouble`, details: [standing(waiting), trouble] };
  const behind = slowest ? ` ${inputName(job, slowest)} is furthest behind.` : "";
  if (waiting.watermark === null) return { headline: "Event time has yet to start", details: [standing(waiting) + behind] };
  return { tone: "good", headline: "Event time is moving",
    details: [`${standing(waiting)} A window fires when that reaches its end.${behind}`] };
}
