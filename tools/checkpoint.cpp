// millrace-checkpoint: checks a checkpoint, and lists its operators, their sizes and their positions.

#include <millrace/engine/base/text.hpp>
#include <millrace/engine/checkpoint/folder.hpp>

#include <fmt/format.h>

namespace {

using namespace millrace;
using namespace millrace::detail;

constexpr const char* kUsage =
    "usage: millrace-checkpoint PATH\n\nChecks and lists a checkpoint, or the newest in a folder.\n";

std::string show_value(const Section& section, std::string_view bytes) {
  constexpr std::size_t kLongest = 400;
  Decoder in(bytes);
  if (section.name == "watermark" && section.role == Section::Role::time) {
    const auto watermark = in.read_plain<Millis>();
    if (watermark == kStartOfTime || watermark == kEndOfTime) return watermark < 0 ? "none" : "the end of time";
    return to_text(to_timestamp(watermark));
  }
  std::string text;
  SchemaCursor(section.schema).show(in, text);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

void list_section(const CheckpointFile& file, const Section& section) {
  if (section.blocks.empty() ||
      (section.role == Section::Role::time && section.name != "watermark" && section.name != "partitions"))
    return;
  std::uint64_t bytes = 0;
  std::uint64_t values = 0;
  for (const Block& block : section.blocks) {
    bytes += block.size;
    values += block.values;
  }
  if (section.keyed)
    return fmt::print("  {:?}: {} keys, {} bytes, as {}\n", section.name, values, bytes, describe(section.schema));
  fmt::print("  {:?}: {} bytes\n", section.name, bytes);
  std::string buffer;
  for (const Block& block : section.blocks)
    fmt::print("    subtask {}: {}\n", block.first + 1, show_value(section, file.get(block, buffer)));
}

void list(const CheckpointFile& file) {
  const Manifest& manifest = file.manifest();
  fmt::print("{}: checkpoint {} of job {:?}{}\ntaken at {}, format {}, {} bytes, all checksums match\n", file.path(),
             manifest.number, manifest.job, manifest.finished ? ", which has finished" : "", to_text(manifest.time),
             CheckpointFile::kVersion, file.size());
  for (const SavedOperator& saved : manifest.operators) {
    fmt::print("\n{:?} ({}), parallelism {}{}\n", saved.id,
               saved.part.empty() ? saved.kind : saved.kind + ' ' + saved.part, saved.subtasks,
               saved.ended_subtasks == saved.subtasks ? ", ended" : "");
    for (const auto& [setting, value] : saved.settings) {
      if (!value.empty()) fmt::print("  {} is {}\n", setting, value);
    }
    for (const Section& section : saved.sections) list_section(file, section);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view argument = argc == 2 ? argv[1] : "";
  if (argument.empty() || argument.starts_with('-')) {
    const bool asked = argument == "--help" || argument == "-h";
    fmt::print(asked ? stdout : stderr, "{}", kUsage);
    return asked ? 0 : 2;
  }
  const std::shared_ptr<FileSystem> files = FileSystem::local();
  list(*CheckpointFile::open(*files, checkpoint_at(*files, argv[1])));
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "error: %s\n", error.what()));
  return 1;
}
