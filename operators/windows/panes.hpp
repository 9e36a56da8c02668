#pragma once

#include <millrace/engine/base/time.hpp>
#include <millrace/operators/state/sorted_list.hpp>

#include <algorithm>
#include <optional>

namespace millrace::detail {

/// The ends of the first and the last window that some records belong to.
struct PaneSpan {
  Millis first_end;
  Millis last_end;

  auto operator<=>(const PaneSpan&) const = default;

  MILLRACE_SAVED_FIELDS(PaneSpan, first_end, last_end)
};

/// One key's summaries, shared among its overlapping windows. A firing takes a few merges, however many panes it spans.
///
/// The panes of the current window are two stacks. In the older, each holds itself and all that follow it there, so the
/// oldest can leave at no cost. The newer has a running total. When the older runs out, the newer is turned into it.
template <class Summary>
class Panes {
 public:
  Panes() = default;

  /// The same panes, each with the summary `convert(its own)`.
  template <class Other>
  Panes(Panes<Other>& other, auto convert) : older_(other.older_), newer_(other.newer_) {
    for (auto& pane : other.panes_.head(SIZE_MAX)) panes_.emplace(pane.span, convert(pane.summary));
    for (auto& pane : other.stragglers_) stragglers_.push_back({pane.span, convert(pane.summary)});
    if (other.newer_total_) newer_total_.emplace(convert(*other.newer_total_));
  }

  bool empty() const { return panes_.empty() && stragglers_.empty(); }

  /// `merge(into, other)` must not care in which order it is given summaries.
  void add(PaneSpan span, Summary summary, auto merge) {
    if (older_ + newer_ > 0 && span <= panes_[older_ + newer_ - 1].span) [[unlikely]]
      return add_to_current_window(span, std::move(summary), merge);
    Pane* const last = panes_.back();
    if (last != nullptr && last->span < span) return panes_.emplace(span, std::move(summary));
    if (Pane* const same = last != nullptr && last->span == span ? last : panes_.find(span))
      return merge(same->summary, summary);
    panes_.emplace(span, std::move(summary));
  }

  /// For records that count in only the later of their windows, though the earlier ones have not fired.
  void add_straggler(PaneSpan span, Summary summary, auto merge) {
    const auto same = std::ranges::find(stragglers_, span, &Pane::span);
    if (same != stragglers_.end()) return merge(same->summary, summary);
    stragglers_.push_back({span, std::move(summary)});
  }

  /// The summary of the window with this end, if it has records. Call it for ends in rising order.
  std::optional<Summary> fire(Millis end, auto merge) {
    const auto has_begun = [end](const Pane& pane) { return pane.span.first_end <= end; };
    const std::span<Pane> panes = panes_.head_past(has_begun);
    for (; older_ + newer_ < panes.size() && has_begun(panes[older_ + newer_]); ++newer_)
      absorb(newer_total_, panes[older_ + newer_].summary, merge);
    std::optional<Summary> total = newer_total_;
    if (older_ > 0) absorb(total, panes_[0].summary, merge);
    for (const Pane& straggler : stragglers_) {
      if (straggler.span.first_end <= end) absorb(total, straggler.summary, merge);
    }
    std::erase_if(stragglers_, [end](const Pane& straggler) { return straggler.span.last_end <= end; });
    for (; older_ + newer_ > 0 && panes_[0].span.last_end <= end; --older_) {
      if (older_ == 0) turn_over(merge);
      panes_.drop_front(1);
    }
    return total;
  }

  /// The earliest end of any window that a pane is in. There must be one.
  Millis first_end() {
    Millis end = panes_.empty() ? kEndOfTime : panes_.head(1)[0].span.first_end;
    for (const Pane& straggler : stragglers_) end = std::min(end, straggler.span.first_end);
    return end;
  }

  friend std::size_t owned_bytes(const Panes& panes) {
    return heap_bytes(panes.panes_) + heap_bytes(panes.stragglers_) + heap_bytes(panes.newer_total_);
  }

 private:
  template <class>
  friend class Panes;

  struct Pane {
    PaneSpan span;
    Summary summary;

    MILLRACE_SAVED_FIELDS(Pane, span, summary)
  };

  static void absorb(std::optional<Summary>& total, const Summary& summary, auto merge) {
    if (total) return merge(*total, summary);
    total.emplace(summary);
  }

  /// For a record whose first windows have fired already.
  void add_to_current_window(PaneSpan span, Summary summary, auto merge) {
    const std::span<Pane> window = panes_.head(0).first(older_ + newer_);
    const auto at = static_cast<std::size_t>(std::ranges::lower_bound(window, span, {}, &Pane::span) - window.begin());
    const bool in_older = at < older_;
    if (in_older) {
      for (Pane& earlier : window.first(at)) merge(earlier.summary, summary);
    } else {
      absorb(newer_total_, summary, merge);
    }
    if (window[at].span == span) return merge(window[at].summary, summary);
    if (in_older) merge(summary, window[at].summary);
    panes_.insert({span, std::move(summary)}, window.size());
    ++(in_older ? older_ : newer_);
  }

  void turn_over(auto merge) {
    for (std::size_t at = newer_ - 1; at > 0; --at) merge(panes_[at - 1].summary, panes_[at].summary);
    older_ = std::exchange(newer_, 0);
    newer_total_.reset();
  }

  SortedList<Pane, &Pane::span> panes_;  // The older stack, the newer, and those that no window has reached.
  std::size_t older_ = 0;
  std::size_t newer_ = 0;
  std::optional<Summary> newer_total_;
  std::vector<Pane> stragglers_;

  MILLRACE_SAVED_FIELDS(Panes, panes_, older_, newer_, newer_total_, stragglers_)
};

}  // namespace millrace::detail
