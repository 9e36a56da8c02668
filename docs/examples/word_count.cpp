// The commonest words of a text.

#include <millrace/millrace.hpp>

#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>

using Count = std::tuple<std::string, std::int64_t>;

/// A word is a run of letters and their accents, in any script, put in lower case.
void emit_words(std::string_view line, millrace::Collector<Count>& out) {
  static const std::wctype_t accents = std::wctype("combining");
  std::string word;
  while (!line.empty()) {
    wchar_t letter = static_cast<unsigned char>(line.front());
    std::mbstate_t state{};
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is safe with a state of its own
    std::size_t length = letter < 0x80 ? 1 : std::mbrtowc(&letter, line.data(), line.size(), &state);
    if (length > line.size()) throw millrace::Error("the text is not UTF-8. Name its encoding with --encoding.");
    line.remove_prefix(length);
    const bool is_letter = std::iswalpha(static_cast<std::wint_t>(letter)) != 0 ||
                           (!word.empty() && std::iswctype(static_cast<std::wint_t>(letter), accents) != 0);
    if (is_letter) {
      char bytes[MB_LEN_MAX];
      letter = static_cast<wchar_t>(std::towlower(static_cast<std::wint_t>(letter)));
      word.append(bytes, std::wcrtomb(bytes, letter, &state));  // NOLINT(concurrency-mt-unsafe): so is this
    }
    if (!word.empty() && (!is_letter || line.empty())) out.emit(std::exchange(word, {}), 1);
  }
}

int main(int argc, char** argv) {
  std::setlocale(LC_CTYPE, "C.UTF-8");  // NOLINT(concurrency-mt-unsafe,cert-err33-c): no thread has started
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    std::string file;
    std::size_t top = 20;
    millrace::ReadOptions reading;
    arguments.positional("FILE", file, "A text, or - for stdin")
        .option("--top", top, "How many words to show")
        .option("--encoding", reading.encoding, "Such as latin1, for a text that is not UTF-8")
        .parse();

    env.read_lines(file, reading).flat_map<Count>(emit_words).key_by<0>().until_end().sum<1>().top_n<1>(top).print();
    env.execute("word count");
  });
}
