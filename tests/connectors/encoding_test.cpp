// Files that are packed, or whose text is not UTF-8.

#include "support/support.hpp"

#include <sys/stat.h>

#include <fstream>
#include <thread>

namespace millrace::test {
namespace {

using namespace std::string_literals;

class FileBytes : public EveryShape {
 protected:
  /// The lines of a file, or else the error.
  std::vector<std::string> lines_of(const std::string& name, std::string_view content,
                                    const ReadOptions& options = {}) try {
    return results(env, env.read_lines(folder.write(name, content), options).skip_malformed());
  } catch (const Error& error) {
    return {error.what()};
  }

  /// What a shell command prints.
  std::string output_of(const std::string& command) const {
    folder.write("text", "one\ntwo\n");
    run_in(folder, command + " > printed");
    return folder.read("printed");
  }

  Folder folder;
};

INSTANTIATE_TEST_SUITE_P(, FileBytes, testing::Combine(testing::Values(2), testing::Bool()), shape_name);

TEST_P(FileBytes, AByteOrderMarkOrTheOptionGivesTheEncoding) {
  std::string text;
  std::vector<std::string> lines;
  for (int n = 0; n < 3000; ++n) text += lines.emplace_back(fmt::format("café \U0001F600 {}", n)) + "\r\n";
  folder.write("utf8", "\uFEFF" + text);
  for (const std::string encoding : {"UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-8"})
    EXPECT_EQ(lines_of("in", output_of("iconv -f UTF-8 -t " + encoding + " utf8"), {.encoding = "latin1"}), lines)
        << encoding;
  EXPECT_THAT(lines_of("in", "\xFF\xFEo\0n\0"s), ElementsAre("on"));
  EXPECT_THAT(lines_of("in", "caf\xE9\n", {.encoding = "latin1"}), ElementsAre("café"));
  EXPECT_THAT(lines_of("in", "o\0n\0"s, {.encoding = "UTF-16LE"}), ElementsAre("on"));
}

TEST_P(FileBytes, TextThatIsNotInItsEncodingIsRefused) {
  EXPECT_THAT(lines_of("in", "o\0n\0e\0\n\0"s), ElementsAre(HasSubstr("Set ReadOptions::encoding to UTF-16LE")));
  EXPECT_THAT(lines_of("in", "\xFF\xFEo\0n"s), ElementsAre(HasSubstr("in the middle of a character")));
  EXPECT_THAT(lines_of("in", "ab\x81", {.encoding = "windows-1252"}),
              ElementsAre(HasSubstr("byte 3 is not windows-1252")));
  EXPECT_THAT(lines_of("in", "", {.encoding = "runes"}), ElementsAre(HasSubstr("no encoding \"runes\"")));
}

TEST_P(FileBytes, GzipAndZstdAreReadUnderAnyNameAndFromAPipe) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  for (const char* command : {"gzip < text", "zstd -q < text"}) {
    const std::string packed = output_of(command);
    for (const char* name : {"in", "in.gz", "in.zst"}) EXPECT_THAT(lines_of(name, packed), ElementsAre("one", "two"));
    const std::jthread writer([&] {
      std::ofstream pipe(folder / "pipe");
      for (const char byte : packed) pipe << byte << std::flush;
    });
    EXPECT_THAT(results(env, env.read_lines(folder / "pipe")), ElementsAre("one", "two"));
  }
}

TEST_P(FileBytes, OtherPackingsAndArchivesAreRefusedByName) {
  for (const auto& [command, name] :
       {std::pair("xz < text", "packed with xz"), std::pair("bzip2 < text", "packed with bzip2"),
        std::pair("zip -q - text", "a zip archive"), std::pair("tar -c text", "a tar archive"),
        std::pair("tar -cz --format=posix text", "a tar archive"), std::pair("gzip < text | gzip", "packed twice")})
    EXPECT_THAT(lines_of("in", output_of(command)), ElementsAre(HasSubstr("in is "s + name)));
}

TEST_P(FileBytes, APackedFileIsJudgedAsItsOwnToolJudgesIt) {
  const std::string packed = output_of("gzip < text");
  const std::string zeros(100'000, '\0');
  EXPECT_THAT(lines_of("in.gz", packed + zeros), ElementsAre("one", "two"));
  EXPECT_THAT(lines_of("in.gz", packed + zeros + packed), ElementsAre(HasSubstr("is damaged")));
  EXPECT_THAT(lines_of("in.gz", packed + "more"), ElementsAre(HasSubstr("is damaged")));
  EXPECT_THAT(lines_of("in.zst", output_of("cat text | zstd -q --long=28")), ElementsAre("one", "two"));
  for (const char* name : {"in.gz", "in.zst"}) EXPECT_THAT(lines_of(name, ""), ElementsAre(HasSubstr("is empty")));
  EXPECT_THAT(lines_of("in.gz", output_of("gzip < /dev/null")), IsEmpty());
}

}  // namespace
}  // namespace millrace::test
