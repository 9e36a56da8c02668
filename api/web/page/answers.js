// The two questions at the top of the page. Each answer may mark an operator in the graph.

function adviceFor(operator) {
  const subtasks = operator.subtasks;
  const fullest = subtasks.findIndex((subtask) => subtask[rateField(operator)] === most(subtasks, rateField(operator)));
  if (most(subtasks, rateField(operator)) === 0) return "It has started no new batch lately, so a call may be stuck.";
  if (skew(operator) > 1.5) {
    return `It is skewed: subtask ${fullest + 1} of ${subtasks.length} gets ${percent(skew(operator) / subtasks.length)} ` +
      "of its records, so more subtasks would help little.";
  }
  return subtasks.length > 1 ? "Its subtasks share the load evenly. Make it cheaper, or raise the parallelism."
    : "It has one subtask.";
}

function whySlow(job) {
  const title = "Why is my job slow?";
  const operator = job.operators[job.bottleneck];
  const is = job.status === "running" ? "is" : "was";
  if (!operator) {
    return { title, tone: "good", headline: `It ${is} keeping up with its input`,
      details: [`Every worker ${is} idle for much of the time.`] };
  }
  return {
    title, tone: "bad", headline: `${quoted(operator.name)} ${is} the bottleneck`,
    details: [`It ${is} busy ${percent(most(operator.subtasks, "busy"))} of the time. ${adviceFor(operator)}`],
    mark: { index: job.bottleneck, tone: "bad", label: "bottleneck" },
  };
}

/** Of the operators with windows, joins or timers, the first of those whose watermark is the least. */
function furthestBehind(job) {
  const time = (operator) => operator.watermark ?? -Infinity;
  return job.operators.filter((operator) => operator.waits_for_watermark)
    .reduce((least, operator) => (least && time(least) <= time(operator) ? least : operator), undefined);
}

/** For how many seconds the watermark has stood still, as far as the history shows. */
function stalledFor(job, watermark) {
  const firstStill = job.history.findLastIndex((moment) => moment.watermark !== watermark) + 1;
  return firstStill < job.history.length ? job.elapsed - job.history[firstStill].seconds : 0;
}

function whyUnfired(job, waiting) {
  const title = "Why has my window not fired?";
  if (!waiting) return { title, headline: "Nothing waits for event time", details: ["The job has no such windows, joins or timers."] };
  if (waiting.watermark >= END_OF_TIME) return { title, tone: "good", headline: "The input has ended, and every window has fired" };
  const standing = `The watermark of ${quoted(waiting.name)}: ${eventTime(waiting.watermark)}.`;
  if (job.status !== "running") return { title, headline: "The job ended before its input did", details: [standing] };
  const slowest = waiting.slowest_input;
  if (!slowest) return { title, tone: "warn", headline: "Every input is idle", details: [`${standing} It moves with the next record.`] };

  const source = job.operators[slowest.source];
  const input = quoted(source.name) + (slowest.part ? `, ${slowest.part},` : "");
  const stall = stalledFor(job, waiting.watermark);
  if (stall < 2) {
    return { title, tone: "good", headline: "Event time is moving",
      details: [`${standing} A window fires when that reaches its end. ${input} is furthest behind.`] };
  }
  const isHeldBack = most(source.subtasks, "held_back") > 0.5 || slowest.watermark > (waiting.watermark ?? Infinity);
  const isQuiet = total(source.subtasks, "out_per_second") === 0;
  const cause = isHeldBack ? "Its records are queued behind a slow operator."
    : isQuiet ? "It is quiet. To go on without it, give its watermarks an idle timeout."
    : "No record with a later time has come from there. If it is quiet, give its watermarks an idle timeout.";
  return {
    title, tone: "warn", headline: `${input} holds time back`,
    details: [`${standing} It has not moved for ${span(Math.round(stall))}. ${cause}`],
    mark: { index: slowest.source, tone: "warn", label: "holds time back" },
  };
}
