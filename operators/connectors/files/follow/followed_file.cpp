#include <millrace/operators/connectors/files/follow/followed_file.hpp>

#include <millrace/engine/base/error.hpp>

namespace millrace::detail {
namespace {

/// A file that takes a log's place and starts with this much of it is a longer version of it, as rsync makes.
constexpr std::size_t kShortestDistinctiveLog = 32;

/// Null unless the path still leads to that file.
std::unique_ptr<InputFile> open_stamped(const std::string& path, const FileStamp& stamp) {
  std::unique_ptr<InputFile> file = InputFile::open_if_there(path);
  return file && file->stamp().is_same_file(stamp) ? std::move(file) : nullptr;
}

std::unique_ptr<InputFile> open_listed(const ListedFile& listed) {
  std::unique_ptr<InputFile> file = open_stamped(listed.path, listed.stamp);
  if (!file) throw Error("{} keeps being replaced.", listed.path);
  return file;
}

bool start_alike(std::string_view left, std::string_view right) {
  return left.starts_with(right) || right.starts_with(left);
}

}  // namespace

std::string head_of(const ListedFile& listed) {
  return std::string(open_listed(listed)->skip_hole().substr(0, kHeadBytes));
}

FollowedFile::State FollowedFile::saved() const {
  State state = state_;
  if (reading_) state.position = reading_->reader->position();
  return state;
}

bool FollowedFile::is_open_and_intact() const {
  return reading_ && !is_cut_ && reading_->file->has(reading_->file->tail());
}

bool FollowedFile::may_vanish() const {
  if (state_.is_passed_over || state_.is_done || !has_content()) return true;
  const bool is_under_watch = read_at_ && Clock::now() - *read_at_ < kRotationGrace;
  const std::string& unfinished_line = reading_ ? reading_->reader->carried() : state_.position.carried;
  return state_.is_at_end && unfinished_line.empty() && (state_.is_superseded || is_under_watch);
}

std::optional<FollowedFile::Found> FollowedFile::find_in_own(const ListedFile& listed) const {
  if (is_cut_) return std::nullopt;
  if (listed.stamp.is_same_version(state_.stamp) || listed.is_opaque || state_.is_passed_over)
    return Found{state_.head};
  std::string head = head_of(listed);
  const bool is_begun = reading_ || state_.position.bytes > 0;
  if (!head.starts_with(state_.head) || (!is_begun && listed.stamp.size < state_.stamp.size)) return std::nullopt;
  if (reading_) return is_open_and_intact() ? std::optional(Found{std::move(head)}) : std::nullopt;
  if (!is_begun) return Found{std::move(head)};
  std::optional<Reading> reading = read_again(open_listed(listed), false);
  return reading ? std::optional(Found{std::move(head), std::move(reading)}) : std::nullopt;
}

std::optional<FollowedFile::Found> FollowedFile::find_in_other(const ListedFile& listed,
                                                               const std::string& head) const {
  using namespace std::chrono_literals;
  const bool has_been_packed = listed.is_packed && !state_.is_packed;
  if (listed.is_opaque)
    return has_been_packed && (is_open_and_intact() || may_vanish()) ? std::optional(Found{state_.head}) : std::nullopt;
  if (!has_content() || head.empty() || !start_alike(head, state_.head)) return std::nullopt;
  if (is_open_and_intact() && listed.is_packed) return Found{state_.head};

  // Generations may start alike, and short ones may be the same throughout. A later one has a later time.
  const bool is_no_later = listed.stamp.modified <= state_.stamp.modified + 1s;
  if (state_.is_passed_over) return is_no_later && head == state_.head ? std::optional(Found{head}) : std::nullopt;
  const bool is_distinctive = state_.head.size() >= (state_.is_rotated ? kHeadBytes : kShortestDistinctiveLog) ||
                              listed.stamp.modified == state_.stamp.modified;
  if ((is_open_and_intact() || state_.is_rotated) && !has_been_packed && !is_distinctive) return std::nullopt;
  if (!reading_ && state_.position.bytes == 0) return Found{head};

  // Lines that were written between the copying of a log and its emptying may have been read, and are not in the copy.
  std::optional<Reading> reading = read_again(open_listed(listed), listed.is_rotated && is_no_later);
  return reading ? std::optional(Found{head, std::move(reading)}) : std::nullopt;
}

/// Nothing unless the file holds the bytes that have been read.
std::optional<FollowedFile::Reading> FollowedFile::read_again(std::unique_ptr<InputFile> file,
                                                              bool may_be_shorter) const {
  if (!start_alike(file->skip_hole(), state_.head)) return std::nullopt;
  auto reader = std::make_unique<PartReader>(rules_, Part{file->name()}, true, true);
  const PartReader::Match match = reader->resume(saved().position, [&file](std::span<char> buffer) {
    const std::size_t count = file->read(buffer);
    return ReadResult{count > 0 ? ReadResult::Kind::bytes : ReadResult::Kind::nothing, count};
  });
  if (match == PartReader::Match::different || (match == PartReader::Match::shorter && !may_be_shorter))
    return std::nullopt;
  // A line that our own read cut in two, beyond the copy's end, has been destroyed with the others there.
  if (match == PartReader::Match::shorter && !state_.is_at_end) reader->take_carried();
  return Reading{std::move(file), std::move(reader)};
}

void FollowedFile::move_to(const ListedFile& listed, Found found) {
  if (listed.is_opaque && !is_open_and_intact() && may_vanish()) state_.is_passed_over = true;
  if (found.reading || (!reading_ && !listed.stamp.is_same_version(state_.stamp)))
    state_.is_done = state_.is_at_end = false;
  if (reading_ && !reading_->file->is_at_end()) state_.is_at_end = false;
  if (found.reading || state_.is_passed_over) reading_ = std::move(found.reading);
  state_.is_rotated = listed.is_rotated || (state_.is_rotated && listed.path == state_.path);
  state_.log = listed.log;
  if (!listed.is_rotated) state_.root = listed.root;
  state_.path = listed.path;
  state_.stamp = listed.stamp;
  state_.is_packed = listed.is_packed;
  state_.head = std::move(found.head);
  if (reading_ && state_.header.empty() && !state_.is_superseded && reading_->reader->has_header())
    state_.header = reading_->reader->part()->sample;
  is_listed_ = true;
  is_cut_ = false;
}

/// Returns false if the file has changed since it was listed.
bool FollowedFile::open(FollowedFile* earlier) {
  std::unique_ptr<InputFile> file = open_stamped(state_.path, state_.stamp);
  if (!file) return false;
  reading_ = read_again(std::move(file), state_.is_rotated);
  is_cut_ = !reading_;
  if (is_cut_) return false;
  if (reading_->reader->part()->layout) return true;
  std::string line;
  if (earlier != nullptr && !earlier->state_.header.empty()) state_.header = std::exchange(earlier->state_.header, {});
  if (earlier != nullptr && earlier->reading_ && state_.finishes_line) line = earlier->reading_->reader->take_carried();
  reading_->reader->follow_on(state_.header, std::move(line));
  return true;
}

/// A writer may go on with a file for a while after it has been renamed, and for long if it has yet to use the next.
bool FollowedFile::is_over() const {
  if (reading_->file->is_packed()) return true;
  if (is_listed_ && !state_.is_superseded) return false;
  const struct stat status = reading_->file->descriptor().status();
  const auto unchanged_for = std::chrono::system_clock::now() - std::chrono::system_clock::from_time_t(status.st_ctime);
  return (state_.is_superseded || status.st_nlink == 0) && std::chrono::abs(unchanged_for) > kRotationGrace;
}

ReadResult FollowedFile::read_bytes(std::span<char> buffer, bool may_end) {
  InputFile& file = *reading_->file;
  const InputFile::Tail tail = file.tail();
  const std::size_t count = file.read(buffer);
  is_cut_ = !file.has(tail);  // Asking afterwards catches a file that is emptied and filled again at any moment.
  if (is_cut_) return {ReadResult::Kind::nothing};
  if (count > 0) return {ReadResult::Kind::bytes, count};
  return {may_end ? ReadResult::Kind::end : ReadResult::Kind::nothing};
}

FollowedFile::Progress FollowedFile::read(TextBlock& block, std::size_t bytes, FollowedFile* earlier,
                                          const FollowedFile* later) {
  if (state_.is_passed_over || state_.is_done || !has_content()) return Progress::idle;
  if (is_cut_ || (!reading_ && !open(earlier))) return Progress::holds_up_log;
  PartReader& reader = *reading_->reader;
  const bool hands_line_on =
      later != nullptr && later->state_.finishes_line && !later->reading_ && later->state_.position.bytes == 0;
  const bool is_ending = is_over();
  const bool has_news = reader.stops_waiting() || is_ending || !reading_->file->is_at_end();
  const bool had_layout = reader.part()->layout != nullptr;
  const bool gave_block = has_news && reader.fill(block, bytes, [&](std::span<char> buffer) {
    return read_bytes(buffer, is_ending && !hands_line_on);
  });
  if (is_cut_ || (!gave_block && !is_open_and_intact())) {
    is_cut_ = true;
    return Progress::holds_up_log;
  }
  if (!had_layout && reader.has_header()) state_.header = reader.part()->sample;
  state_.is_at_end = reading_->file->is_at_end();
  read_at_ = Clock::now();
  const bool owes_line = state_.is_superseded && !hands_line_on && !reader.carried().empty();
  if (reader.has_ended()) {
    state_ = saved();
    state_.is_done = true;
    reading_.reset();
  }
  if (gave_block) return Progress::gave_block;
  return owes_line ? Progress::holds_up_log : Progress::idle;
}

}  // namespace millrace::detail
