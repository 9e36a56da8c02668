#include <millrace/operators/connectors/files/follow/rotation_scan.hpp>

#include <millrace/operators/connectors/files/file_list.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace millrace::detail {
namespace {

/// Whether a log still holds all that a rotated file does.
bool is_unfinished_copy(const ListedFile& rotated, const ListedFile& live) {
  const std::unique_ptr<InputFile> copy = InputFile::open_if_there(rotated.path);
  const std::unique_ptr<InputFile> original = InputFile::open_if_there(live.path);
  if (!copy || !original) return false;
  if (!copy->is_packed())
    return original->has(copy->tail_at_end()) &&
           original->skip_hole().starts_with(copy->skip_hole().substr(0, kHeadBytes));
  // This is asked at each scan while the copy is there, so only so much of it is unpacked.
  const auto start_of = [](InputFile& file, std::size_t most) {
    std::string text(most, '\0');
    std::size_t size = 0;
    file.skip_hole();
    for (std::size_t count = 1; count > 0 && size < most; size += count)
      count = file.read(std::span(text).subspan(size));
    return text.erase(size);
  };
  constexpr std::size_t kComparedBytes = 256 << 10;
  const std::string start = start_of(*copy, kComparedBytes);
  return start_of(*original, start.size()) == start;
}

/// Whether a file is behind its successor for good. A pattern may also match logs whose names only look like a series.
bool is_succeeded_by(const FollowedFile::State& file, const FollowedFile::State& later) {
  using namespace std::chrono_literals;
  const bool has_been_rotated = file.is_packed || file.path != file.root;
  return has_been_rotated || file.stamp.modified <= later.stamp.born + 1s ||
         file.stamp.modified < std::chrono::system_clock::now() - 10min;
}

}  // namespace

RotationScan::RotationScan(const FollowedFiles& files, std::vector<ListedFile> listing, Circumstances circumstances)
    : circumstances_(circumstances) {
  for (ListedFile& listed : listing) {
    Log& log = logs_[listed.log];
    log.entries.push_back({std::move(listed)});
  }
  match_by_inode(files);
  for (auto& [name, log] : logs_) {
    match_by_content(name, log);
    adopt(name, log);
    look_for_gaps(name, log);
  }
}

const std::string& RotationScan::head(Entry& entry) {
  if (!entry.head) entry.head = entry.listed.is_opaque ? "" : head_of(entry.listed);
  return *entry.head;
}

/// A log that is rotated by copying is for a moment in two files. This must be asked before the log's own file is
/// looked at: if that is emptied in between, the copy is then still found to have taken its place.
void RotationScan::spot_unfinished_copies(Log& log, const std::multimap<std::uint64_t, FollowedFile*>& by_inode) {
  if (log.entries.empty() || log.entries.back().listed.is_rotated) return;
  const ListedFile& live = log.entries.back().listed;
  const auto is_known = [&by_inode](const FileStamp& stamp) {
    const auto [first, end] = by_inode.equal_range(stamp.inode);
    return std::any_of(first, end, [&](const auto& known) { return known.second->state().stamp.is_same_file(stamp); });
  };
  for (Entry& entry : log.entries) {
    const ListedFile& listed = entry.listed;
    if (!listed.is_rotated || listed.is_opaque || is_known(listed.stamp) || listed.stamp.born < live.stamp.born)
      continue;
    if (listed.is_packed && !is_known(live.stamp)) continue;  // Packing makes a new file of an old one.
    entry.is_unfinished_copy = is_unfinished_copy(listed, live);
  }
}

void RotationScan::match_by_inode(const FollowedFiles& files) {
  std::multimap<std::uint64_t, FollowedFile*> by_inode;
  for (const auto& file : files) by_inode.emplace(file->state().stamp.inode, file.get());
  std::map<const FollowedFile*, Log*> homes;
  for (auto& [name, log] : logs_) {
    spot_unfinished_copies(log, by_inode);
    for (Entry& entry : log.entries) {
      for (auto [known, end] = by_inode.equal_range(entry.listed.stamp.inode); known != end && !entry.found; ++known) {
        FollowedFile* const file = known->second;
        if (!file->state().stamp.is_same_file(entry.listed.stamp) || homes.contains(file)) continue;
        entry.found = file->find_in_own(entry.listed);
        if (!entry.found) {
          file->note_cut();
          log.was_emptied = true;
          continue;
        }
        entry.owner = file;
        homes[file] = &log;
        // What an empty log has gained may come after a rotation that the listing is too old to show.
        const bool has_begun = !file->has_content() && !entry.found->head.empty();
        if (has_begun || file->state().path != entry.listed.path) changed_logs_.insert(name);
      }
    }
  }
  for (const auto& file : files) {
    const bool has_home = homes.contains(file.get());
    Log& log = has_home ? *homes[file.get()] : logs_[file->state().log];
    log.files.push_back(file.get());
    if (!has_home) log.unlisted.push_back(file.get());
  }
}

/// Matches the generations that no inode matched. Generations and listed files are both in order of age, so the right
/// ones pair up even if several start alike.
void RotationScan::match_by_content(const std::string& name, Log& log) {
  std::vector<FollowedFile*> unlisted;
  for (FollowedFile* const file : log.unlisted) {
    if (file->is_listed()) changed_logs_.insert(name);
    const auto holds_file = [file](Entry& entry) {
      if (entry.owner == nullptr) entry.found = file->find_in_other(entry.listed, head(entry));
      if (entry.owner == nullptr && entry.found) entry.owner = file;
      return entry.owner == file;
    };
    if (std::ranges::none_of(log.entries, holds_file) && !match_stray(name, log, *file)) unlisted.push_back(file);
  }
  log.unlisted = std::move(unlisted);
}

/// Looks for a file that has been given a name of no known kind, in the same folder.
bool RotationScan::match_stray(const std::string& name, Log& log, FollowedFile& file) {
  const FollowedFile::State& state = file.state();
  const auto is_listed = [&log](const FileStamp& stamp) {
    return std::ranges::any_of(log.entries, [&](const Entry& entry) { return entry.listed.stamp.is_same_file(stamp); });
  };
  if (!file.is_listed() || state.is_passed_over || is_listed(state.stamp)) return false;
  const std::string stem = std::filesystem::path(name).replace_extension();
  std::optional<ListedFile> stray;
  std::string later_stray;
  const auto consider = [&](const std::string& path, const FileStamp& stamp) {
    if (stamp.is_same_file(state.stamp)) {
      stray = {.path = path, .log = name, .is_rotated = true, .is_packed = state.is_packed, .stamp = stamp};
    } else if (stamp.modified >= state.stamp.modified && path.starts_with(stem) && !is_listed(stamp)) {
      later_stray = path;
    }
  };
  consider(state.path, FileStamp::of(state.path).value_or(FileStamp{}));
  if (!stray) {
    for (const auto& [path, stamp] : stamps_in(folder_prefix(state.path))) consider(path, stamp);
  }
  std::optional<FollowedFile::Found> found = stray ? file.find_in_own(*stray) : std::nullopt;
  if (!found) return false;
  if (!later_stray.empty() && !circumstances_.looked_recently && !state.is_rotated)
    gaps_.push_back(
        fmt::format("{} is now {}, and {} may hold the lines that came next", state.path, stray->path, later_stray));
  log.entries.insert(log.entries.begin(),
                     {.listed = *stray, .owner = &file, .found = std::move(found), .is_stray = true});
  return true;
}

const RotationScan::Stamps& RotationScan::stamps_in(const std::string& folder) {
  const auto [known, is_new] = folders_.try_emplace(folder);
  if (!is_new) return known->second;
  for (const std::filesystem::directory_entry& entry : entries_of(folder + '.')) {
    const std::string path = folder + entry.path().filename().native();
    if (const std::optional<FileStamp> stamp = FileStamp::of(path)) known->second.emplace_back(path, *stamp);
  }
  return known->second;
}

/// Takes each listed file that matched no known generation for a new one.
void RotationScan::adopt(const std::string& name, Log& log) {
  using namespace std::chrono_literals;
  bool is_after_known = false;
  for (Entry& entry : log.entries) {
    const ListedFile& listed = entry.listed;
    is_after_known = is_after_known || entry.owner != nullptr;
    if (entry.owner != nullptr || entry.is_unfinished_copy) continue;
    const bool is_old = circumstances_.is_first
                            ? !is_after_known
                            : log.files.empty() && listed.stamp.modified < circumstances_.started - 1s;
    entry.is_passed_over = is_old && !listed.is_wanted && listed.is_rotated;
    try {
      entry.is_new = !head(entry).empty() || !listed.is_rotated || listed.is_opaque || entry.is_passed_over;
    } catch (const Error&) {
      if (!entry.is_passed_over) throw;
      entry.head = "";  // It is of no concern that it is damaged, or is not ours to read.
      entry.is_new = true;
    }
    if (entry.is_new) changed_logs_.insert(name);
    if (listed.is_opaque && !std::exchange(entry.is_passed_over, true))
      gaps_.push_back(fmt::format("{} has not been read, and only gzip and zstd can be unpacked", listed.path));
  }
}

void RotationScan::look_for_gaps(const std::string& name, const Log& log) {
  const auto is_unread = [](const Entry& entry) { return entry.is_new && !entry.is_passed_over; };
  const auto first_unread = std::ranges::find_if(log.entries, is_unread);
  // Rotation removes the oldest files first. So while one that has been seen is left, all that came after it are.
  const bool has_anchor = std::ranges::any_of(
      log.entries, [](const Entry& entry) { return entry.owner != nullptr && entry.listed.is_rotated; });
  const bool had_anchor = std::ranges::any_of(log.unlisted, &FollowedFile::has_content);
  for (const FollowedFile* const file : log.unlisted) {
    const FollowedFile::State state = file->saved();
    if (!file->is_open_and_intact() && !file->may_vanish()) {
      gaps_.push_back(
          fmt::format("{} has been {}, and no copy of it is beside {}. Whatever it held from line {} on is lost",
                      state.path, log.was_emptied ? "emptied" : "removed", name, state.position.line));
      return;
    }
    if (state.is_rotated || !file->is_listed() || first_unread == log.entries.end()) continue;
    const ListedFile& next = first_unread->listed;
    if (!file->has_content() && !log.was_emptied && next.is_rotated && !next.is_packed) {
      gaps_.push_back(
          fmt::format("{} has been removed, with whatever was written to it before {}", state.path, next.path));
      return;
    }
    if (file->is_open_and_intact() && !circumstances_.looked_recently) {
      gaps_.push_back(fmt::format(
          "{} left its folder while the job was behind, and so may any files between it and the present one",
          state.path));
      return;
    }
  }
  if (first_unread != log.entries.end() && first_unread->listed.is_rotated && had_anchor && !has_anchor)
    gaps_.push_back(
        fmt::format("every file of {} that had been seen has been removed, and so may others that came before {}", name,
                    first_unread->listed.path));
  look_for_missing_numbers(log);
}

/// A file that has only now been found as `app.log.3` is followed by numbers 2 and 1. That does not hold for the rare
/// log whose numbers go up, which shows in an older file with a lower number.
void RotationScan::look_for_missing_numbers(const Log& log) {
  const auto has_just_left = [](const Entry& entry) {
    return entry.owner != nullptr && !entry.owner->state().is_rotated && entry.listed.number > 0;
  };
  const auto left = std::ranges::find_if(log.entries, has_just_left);
  const auto is_older = [](const Entry& entry) { return entry.owner != nullptr && entry.owner->state().is_rotated; };
  if (left == log.entries.end() || !left->listed.is_rotated || std::any_of(left, log.entries.end(), is_older)) return;
  std::int64_t expected = left->listed.number;
  for (auto entry = left; entry != log.entries.end() && entry->listed.number == expected;) {
    ++entry;
    --expected;
  }
  if (expected > 0)
    gaps_.push_back(fmt::format("{} is now {}, and the file with the number {}, which came after it, is missing",
                                left->owner->state().path, left->listed.path, expected));
}

bool RotationScan::agrees_with(const std::vector<ListedFile>& later) const {
  return std::ranges::all_of(changed_logs_, [&](const std::string& name) {
    const auto now = std::ranges::equal_range(later, name, {}, &ListedFile::log);
    const std::vector<Entry>& entries = logs_.at(name).entries;
    const auto is_same = [&entries](const Entry& entry, const ListedFile& listed) {
      if (entry.is_unfinished_copy && entry.owner == nullptr && !is_unfinished_copy(listed, entries.back().listed))
        return false;
      return entry.listed.path == listed.path && entry.listed.stamp.is_same_file(listed.stamp);
    };
    return std::equal(std::ranges::find(entries, false, &Entry::is_stray), entries.end(), now.begin(), now.end(),
                      is_same);
  });
}

void RotationScan::apply(FollowedFiles& files, const TextRules& rules) && {
  std::map<const FollowedFile*, std::unique_ptr<FollowedFile>> before;
  for (std::unique_ptr<FollowedFile>& file : std::exchange(files, {})) before[file.get()] = std::move(file);
  for (auto& [name, log] : logs_) {
    const std::size_t first = files.size();
    const std::string header = log.files.empty() ? "" : log.files.back()->state().header;
    for (FollowedFile* const file : log.unlisted) {
      file->note_unlisted();
      if (file->is_open_and_intact()) files.push_back(std::move(before[file]));
    }
    for (Entry& entry : log.entries) {
      const ListedFile& listed = entry.listed;
      if (entry.owner != nullptr) {
        entry.owner->move_to(listed, *std::move(entry.found));
        files.push_back(std::move(before[entry.owner]));
      } else if (entry.is_new) {
        files.push_back(
            std::make_unique<FollowedFile>(rules, FollowedFile::State{.log = name,
                                                                      .root = listed.root,
                                                                      .path = listed.path,
                                                                      .stamp = listed.stamp,
                                                                      .is_rotated = listed.is_rotated,
                                                                      .is_packed = listed.is_packed,
                                                                      .head = *entry.head,
                                                                      .is_passed_over = entry.is_passed_over,
                                                                      .finishes_line = log.was_emptied,
                                                                      .header = header}));
      }
    }
    const FollowedFile* later = nullptr;  // The next that has data.
    for (std::size_t at = files.size(); at-- > first;) {
      FollowedFile& file = *files[at];
      file.set_superseded(later != nullptr && (!file.is_listed() || is_succeeded_by(file.state(), later->state())));
      if (file.has_content()) later = &file;
    }
  }
}

}  // namespace millrace::detail
