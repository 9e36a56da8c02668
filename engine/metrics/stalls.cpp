#include <millrace/engine/metrics/stalls.hpp>

#include <millrace/engine/metrics/period.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace millrace::detail {
namespace {

constexpr Duration kShortestStall = std::chrono::seconds(6);
constexpr Duration kMemoryOfPauses = std::chrono::minutes(10);

/// A source is quiet if it has emitted nothing for this long, or for the later half of a stall.
constexpr Duration kLongestGapInFlow = std::chrono::seconds(30);

/// When a stall becomes alarming, if records pile up meanwhile, and if it may be no more than a lull.
constexpr Duration kPatienceWithBacklog = std::chrono::seconds(10);
constexpr Duration kPatienceWithLull = std::chrono::minutes(1);

/// The sources whose records reach the operator at `place`.
std::set<std::size_t> sources_of(const JobResult& job, std::size_t place) {
  std::set<std::size_t> reached{place};
  for (std::size_t at = place + 1; at-- > 0;) {
    if (!reached.contains(at) || job.operators[at].inputs.empty()) continue;
    reached.erase(at);
    for (const OperatorInput& input : job.operators[at].inputs) reached.insert(input.from);
  }
  return reached;
}

}  // namespace

/// Works out why the watermark of one operator stands still.
class StallDetector::Diagnosis {
 public:
  struct Finding {
    std::string advice;
    Duration patience = kPatienceWithLull;
  };

  Diagnosis(const StallDetector& detector, const JobResult& job, std::size_t place, Duration now)
      : job_(job),
        tracks_(detector.tracks_),
        period_(detector.earlier_, job),
        waiting_(job.operators[place]),
        sources_(sources_of(job, place)),
        lately_(now - std::min((now - tracks_[place].moved_at) / 2, kLongestGapInFlow)) {}

  Finding find() const {
    if (!waiting_.slowest_input) return {has_had_records() ? cure_for_silence(*sources_.begin()) : kNoRecords};
    const SlowestInput& input = *waiting_.slowest_input;
    if (const std::string trouble = job_.operators[input.source].trouble(); !trouble.empty())
      return {fmt::format("It is in trouble: {}.", trouble), kPatienceWithBacklog};

    const OperatorMetrics* const blocker = busy_reader_of(input.source);
    const bool is_ahead = input.watermark > waiting_.watermark;
    const bool is_sending = has_emitted_lately(input.source);
    if (blocker != nullptr && (is_ahead || (!is_sending && !waits_for_input(input.source))))
      return {fmt::format("Its records are queued behind \"{}\", which is slow or stuck.", blocker->name),
              kPatienceWithBacklog};
    if (is_ahead) return {"Its records are held up on their way, as by a slow call of map_async."};
    if (is_sending && input.part.empty()) return {input.watermark ? kNoLaterTimes : kNoWatermark};
    return find_for_quiet(input);
  }

 private:
  static constexpr const char* kNoRecords = "No record has come yet.";
  static constexpr const char* kNoLaterTimes =
      "It sends records, but none that moves its watermark. Check whether an earlier one was dated too far ahead.";
  static constexpr const char* kNoWatermark =
      "It sends records, but no watermark. With per_file(), the first comes in the last file. With generated_by(), "
      "source_watermarks() or a timed source, your code must give them.";

  Finding find_for_quiet(const SlowestInput& input) const {
    if (!has_had_records()) return {kNoRecords};
    const char* const go_on =
        knows_time(input.source) ? "have it call mark_idle()" : "set a short idle_after(timeout) on its watermarks";
    if (std::ranges::any_of(sources_, [this](std::size_t source) { return has_emitted_lately(source); }))
      return {fmt::format("It is quiet. To go on without it, {}.", go_on), kPatienceWithBacklog};
    if (sources_.size() == 1 && input.part.empty()) return {"It is quiet. " + cure_for_silence(input.source)};
    return {fmt::format("It is quiet, and so is every other input. {} To catch up only with the others, {}.",
                        cure_for_silence(input.source), go_on)};
  }

  /// An idle timeout alone does not help then, as no other input moves time on.
  std::string cure_for_silence(std::size_t source) const {
    if (knows_time(source)) return "To close windows while no record comes, have the source call emit_watermark(time).";
    return fmt::format(
        "To close windows while no record comes, set a short advance_when_idle(timeout) on {} watermarks.",
        sources_.size() == 1 ? "the input's" : "each input's");
  }

  /// Whether it makes its own watermarks, with no with_event_time().
  bool knows_time(std::size_t source) const {
    return job_.operators[source].watermark || job_.operators[source].slowest_input;
  }

  bool has_had_records() const {
    return std::ranges::any_of(sources_, [this](std::size_t source) { return job_.operators[source].records_out(); });
  }

  bool has_emitted_lately(std::size_t source) const { return tracks_[source].emitted_at > lately_; }

  bool waits_for_input(std::size_t source) const {
    for (std::size_t subtask = 0; subtask < job_.operators[source].subtasks.size(); ++subtask) {
      if (period_.share(source, subtask, &SubtaskMetrics::idle) < 0.5) return false;
    }
    return true;
  }

  /// The busiest operator that the source's records reach, if it is busy for most of the time.
  const OperatorMetrics* busy_reader_of(std::size_t source) const {
    const OperatorMetrics* busiest = nullptr;
    double most_busy = 0.5;
    for (std::size_t place = source + 1; place < job_.operators.size(); ++place) {
      for (std::size_t subtask = 0; subtask < job_.operators[place].subtasks.size(); ++subtask) {
        const double busy = period_.share(place, subtask, &SubtaskMetrics::busy);
        if (busy <= most_busy || !sources_of(job_, place).contains(source)) continue;
        busiest = &job_.operators[place];
        most_busy = busy;
      }
    }
    return busiest;
  }

  const JobResult& job_;
  const std::vector<Track>& tracks_;
  Period period_;
  const OperatorMetrics& waiting_;
  std::set<std::size_t> sources_;
  Duration lately_;  // A source that has emitted since then is not quiet.
};

Duration StallDetector::Track::longest_pause() const {
  return pauses.empty() ? Duration() : std::ranges::max(pauses, {}, &Pause::length).length;
}

void StallDetector::update_tracks(const JobResult& job, Duration now) {
  if (tracks_.empty()) return tracks_.assign(job.operators.size(), {.moved_at = now});
  for (std::size_t place = 0; place < tracks_.size(); ++place) {
    Track& track = tracks_[place];
    if (job.operators[place].records_out() != earlier_.operators[place].records_out()) track.emitted_at = now;
    if (job.operators[place].watermark != earlier_.operators[place].watermark)
      track.pauses.push_back({now, now - std::exchange(track.moved_at, now)});
    while (!track.pauses.empty() && track.pauses.front().end < now - kMemoryOfPauses) track.pauses.pop_front();
  }
}

void StallDetector::observe(JobResult job, Duration now) {
  stalls_.clear();
  if (job.status != JobStatus::running || !job.error.empty()) return tracks_.clear();
  update_tracks(job, now);
  for (std::size_t place = 0; place < tracks_.size(); ++place) {
    const OperatorMetrics& waiting = job.operators[place];
    if (!waiting.waits_for_watermark || waiting.watermark == Timestamp::max()) continue;
    const Duration length = now - tracks_[place].moved_at;
    const Duration usual = tracks_[place].longest_pause();
    if (length < std::max(kShortestStall, 2 * usual)) continue;

    Stall stall{
        .waiting = place, .input = waiting.slowest_input, .length = length, .has_waiting_keys = waiting.keys() > 0};
    if (const auto known = std::ranges::find(stalls_, stall.source(), &Stall::source); known != stalls_.end()) {
      known->has_waiting_keys = known->has_waiting_keys || stall.has_waiting_keys;
      continue;
    }
    Diagnosis::Finding finding = Diagnosis(*this, job, place, now).find();
    stall.is_alarming = length >= std::max(finding.patience, 3 * usual);
    stall.advice = std::move(finding.advice);
    stalls_.push_back(std::move(stall));
  }
  std::ranges::stable_partition(stalls_, &Stall::is_alarming);
  earlier_ = std::move(job);
}

std::string describe(const Stall& stall, const JobResult& job) {
  std::string culprit = "every input is idle";
  if (const std::optional<SlowestInput>& input = stall.input) {
    culprit = fmt::format("input \"{}\"{} holds time back", job.operators[input->source].name,
                          input->part.empty() ? "" : fmt::format(", {},", input->part));
  }
  return fmt::format("{}: the watermark of \"{}\" has not moved for {} s. {}", culprit,
                     job.operators[stall.waiting].name, stall.length / std::chrono::seconds(1), stall.advice);
}

}  // namespace millrace::detail
