#include <millrace/operators/connectors/files/files_read.hpp>

#include <millrace/engine/base/key.hpp>
#include <millrace/engine/base/running_hash.hpp>
#include <millrace/engine/io/file_system.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <set>

namespace millrace::detail {
namespace {

std::uint64_t hash_of_head(const InputFile& file, std::uint64_t most_bytes) {
  constexpr std::uint64_t kHeadBytes = 16 << 10;
  return hash_bytes(file.bytes_at(0, file.descriptor().is_regular() ? std::min(most_bytes, kHeadBytes) : 0));
}

std::uint64_t hash_of_content(InputFile& file, std::uint64_t most_bytes) {
  RunningHash hash;
  std::string piece(1 << 20, '\0');
  while (const std::size_t count = file.read({piece.data(), std::min<std::uint64_t>(piece.size(), most_bytes)})) {
    hash.add({piece.data(), count});
    most_bytes -= count;
  }
  return hash.value();
}

}  // namespace

void FilesRead::finish(const InputFile& file, std::uint64_t hash) {
  const std::string path = std::exchange(open_, {});
  Mark& mark = done_[path];
  mark = {file.bytes_read(), hash_of_head(file, file.bytes_read()), mark.times + 1};
  FileStamp stamp = file.stamp();
  stamp.size = file.bytes_read();  // It may have grown since its end was seen.
  identities_[path] = {stamp, hash};
}

void FilesRead::note_new_names(const Renames& renames) {
  if (renames.empty()) return;
  const FilesRead before = *this;  // One file may have taken another's name.
  for (const auto& [earlier, path] : renames) {
    if (before.open_ == earlier) open_ = path;
    if (before.done_.contains(earlier)) done_[path] = before.done_.at(earlier);
    if (before.identities_.contains(earlier)) identities_[path] = before.identities_.at(earlier);
  }
}

void FilesRead::find_new_names(const std::vector<std::string>& files) {
  const std::set<std::string_view> listed(files.begin(), files.end());
  std::map<std::string, std::string> by_place;
  std::map<std::uint64_t, std::string> by_inode;
  if (!open_.empty() && !listed.contains(open_)) by_place[resolved_path(open_)] = open_;
  for (const auto& [path, mark] : done_) {
    if (!listed.contains(path)) by_place[resolved_path(path)] = path;
  }
  for (const auto& [path, identity] : identities_) by_inode[identity.stamp.inode] = path;
  Renames renames;
  for (const std::string& file : files) {
    const FileStamp stamp = FileStamp::of(file).value_or(FileStamp{});
    const auto moved = by_inode.find(stamp.inode);
    const auto respelt = by_place.empty() ? by_place.end() : by_place.find(resolved_path(file));
    if (respelt != by_place.end()) {
      renames.emplace_back(respelt->second, file);
    } else if (moved != by_inode.end() && moved->second != open_ &&
               identities_[moved->second].stamp.is_same_version(stamp) &&
               !FileStamp::of(moved->second).value_or(FileStamp{}).is_same_file(stamp)) {
      renames.emplace_back(moved->second, file);
    }
  }
  note_new_names(renames);
}

void FilesRead::forget_all_but(const std::function<bool(const std::string&)>& keep) {
  const auto is_unwanted = [&keep](const auto& entry) { return !keep(entry.first); };
  std::erase_if(done_, is_unwanted);
  std::erase_if(identities_, is_unwanted);
}

FilesRead::Comparison FilesRead::compare(const std::string& path) const {
  const auto mark = done_.find(path);
  if (mark == done_.end()) return Comparison::unread;
  InputFile file(path);
  if (hash_of_head(file, mark->second.size) != mark->second.head) return Comparison::replaced;
  const FileStamp stamp = file.stamp();
  const Comparison by_size = stamp.size == mark->second.size ? Comparison::read : Comparison::grown_or_cut;
  const auto identity = identities_.find(path);
  if (identity == identities_.end() || identity->second.stamp.is_same_version(stamp)) return by_size;
  if (by_size != Comparison::read && (identity->second.stamp.is_same_file(stamp) || file.is_packed())) return by_size;
  const bool starts_with_it =
      hash_of_content(file, file.is_packed() ? UINT64_MAX : mark->second.size) == identity->second.hash;
  return starts_with_it ? by_size : Comparison::replaced;
}

std::string FilesRead::encoded() const {
  Encoder out;
  encode(out, done_);
  encode(out, open_);
  encode(out, identities_);
  return out.take();
}

FilesRead FilesRead::decoded(std::string_view bytes) {
  Decoder in(bytes);
  FilesRead read;
  read.done_ = decode<decltype(done_)>(in);
  read.open_ = decode<std::string>(in);
  if (!in.empty()) read.identities_ = decode<decltype(identities_)>(in);
  return read;
}

}  // namespace millrace::detail
