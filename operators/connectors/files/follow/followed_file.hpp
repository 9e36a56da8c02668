#pragma once

#include <millrace/operators/connectors/files/follow/log_listing.hpp>
#include <millrace/operators/connectors/files/input_file.hpp>
#include <millrace/operators/connectors/part_reader.hpp>

namespace millrace::detail {

/// How long a rotated file must stay unchanged to count as finished. It is also how long a follower may look away, and
/// still trust that it has missed nothing that left no trace.
inline constexpr std::chrono::seconds kRotationGrace{5};

inline constexpr std::size_t kHeadBytes = 1 << 10;

/// The first bytes of a listed file, after any hole. Throws Error if it is no longer at its path.
std::string head_of(const ListedFile& listed);

/// One generation of a log: what is written between two rotations. It stays the same one when its file is renamed, and
/// when its bytes move to a copy or to a packed file.
class FollowedFile {
 public:
  /// What a checkpoint holds.
  struct State {
    std::string log;  ///< These six are as it was last listed.
    std::string root;
    std::string path;
    FileStamp stamp{};
    bool is_rotated = false;
    bool is_packed = false;
    std::string head{};           ///< Its first bytes, by which it is found in another file.
    bool is_passed_over = false;  ///< It is older than the job, or is lost.
    bool is_superseded = false;   ///< A later file of its log has data.
    bool is_at_end = false;       ///< At the last look, all of it had been read.
    bool is_done = false;         ///< It has been closed, and is opened again only if it changes.
    bool finishes_line = false;   ///< The file before was cut off from it, perhaps in the middle of a line.
    std::string header{};         ///< A text that starts with its header, or until it is read, with the one before it.
    PartPosition position{};

    MILLRACE_SAVED_FIELDS(State, log, root, path, stamp, is_rotated, is_packed, head, is_passed_over, is_superseded,
                          is_at_end, is_done, finishes_line, header, position)
  };

  struct Reading {
    std::unique_ptr<InputFile> file;
    std::unique_ptr<PartReader> reader;
  };

  /// Proof that a listed file holds this generation.
  struct Found {
    std::string head;
    std::optional<Reading> reading{};  ///< If it had to be read again to tell.
  };

  enum class Progress : std::uint8_t {
    gave_block,
    idle,
    holds_up_log,  ///< It has nothing for now, but may have more that goes before the later files.
  };

  FollowedFile(const TextRules& rules, State state) : rules_(rules), state_(std::move(state)) {}

  /// The position in state() is from when the file was last closed. saved() has the current one.
  const State& state() const { return state_; }
  State saved() const;

  bool has_content() const { return !state_.head.empty() || state_.position.bytes > 0; }
  bool is_cut() const { return is_cut_; }

  /// Whether it is open and has not been emptied, and so can be read to its end whatever becomes of its name.
  bool is_open_and_intact() const;

  /// Whether the file could disappear without any line being lost.
  bool may_vanish() const;

  /// Looks for this generation in a listed file that has its last known inode. Nothing if that has been emptied since.
  std::optional<Found> find_in_own(const ListedFile& listed) const;

  /// Looks for this generation in a file with another inode, such as a copy. `head` is that file's first bytes.
  std::optional<Found> find_in_other(const ListedFile& listed, const std::string& head) const;

  void move_to(const ListedFile& listed, Found found);
  void note_cut() { is_cut_ = true; }
  void note_unlisted() { is_listed_ = false; }
  void set_superseded(bool is_superseded) { state_.is_superseded = is_superseded; }
  bool is_listed() const { return is_listed_; }

  /// `earlier` and `later` are its neighbours in its log, or null.
  Progress read(TextBlock& block, std::size_t bytes, FollowedFile* earlier, const FollowedFile* later);

  /// See PartReader::stop_waiting().
  bool stop_waiting() { return reading_ && !is_cut_ && reading_->reader->stop_waiting(); }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Reading> read_again(std::unique_ptr<InputFile> file, bool may_be_shorter) const;
  bool open(FollowedFile* earlier);
  bool is_over() const;
  ReadResult read_bytes(std::span<char> buffer, bool may_end);

  const TextRules& rules_;
  State state_;
  std::optional<Reading> reading_;
  bool is_listed_ = true;
  bool is_cut_ = false;  // Its file no longer holds what was read from it.
  std::optional<Clock::time_point> read_at_;
};

}  // namespace millrace::detail
