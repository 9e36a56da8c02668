#pragma once

#include <millrace/engine/io/file_system.hpp>

namespace millrace {

/// Bytes that a sink holds until it commits them. Less than a megabyte stays in memory. The rest goes to a file with no
/// name in `$TMPDIR`, or else in `/var/tmp`, which disappears with the spool or the process.
///
/// Threads: one at a time. A copy has its own bytes.
class Spool {
 public:
  Spool() = default;
  Spool(const Spool& other) {
    other.read([this](std::string_view piece) { append(piece); });
  }
  Spool(Spool&&) noexcept = default;
  Spool& operator=(const Spool& other) { return *this = Spool(other); }
  Spool& operator=(Spool&&) noexcept = default;
  ~Spool() = default;

  /// Throws Error if the file cannot be written, as when the disk is full. The spool then still holds `bytes`.
  void append(std::string_view bytes);

  /// In bytes.
  std::uint64_t size() const { return (file_ ? file_bytes_ : 0) + buffer_.size(); }

  /// Calls `visit` with all the bytes, in order, in pieces of about a megabyte or less. A piece is never empty, and may
  /// end in the middle of what one append() added.
  void read(const std::function<void(std::string_view)>& visit) const;

 private:
  std::unique_ptr<File> file_;
  std::uint64_t file_bytes_ = 0;  // It has no meaning while there is no file.
  std::string buffer_;            // The bytes that follow those in the file.
};

/// A transaction that carries its records. If a sink's prepare_commit() returns one, the spool is copied into the
/// checkpoint a piece at a time. `Id` is any type that can be saved, by which commit() can recognise a repeat.
template <class Id>
struct Spooled {
  Id id;
  Spool bytes{};
};

}  // namespace millrace
