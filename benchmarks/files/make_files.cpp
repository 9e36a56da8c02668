// make_files FOLDER MEGABYTES SEED: writes about that much input for each job of this folder, and two fifths of it for
// each shape of the sales.

#include <fmt/format.h>
#include <fmt/os.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace {

using i64 = std::int64_t;
using Path = std::filesystem::path;

/// A file that knows its size.
class Output {
 public:
  explicit Output(const Path& path) : file_(fmt::output_file(path.string())) {}

  template <class... Arguments>
  void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    const std::string text = fmt::format(format, std::forward<Arguments>(arguments)...);
    file_.print("{}", text);
    size_ += std::ssize(text);
  }

  i64 size() const { return size_; }

 private:
  fmt::ostream file_;
  i64 size_ = 0;
};

class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}

  i64 below(i64 limit) { return static_cast<i64>(__int128_t{bits_()} * limit >> 64); }
  i64 between(i64 least, i64 greatest) { return least + below(greatest - least + 1); }
  double normal() { return normal_(bits_); }
  std::string sha() { return fmt::format("{:016x}{:016x}{:08x}", bits_(), bits_(), bits_() >> 32); }

  template <class Items>
  auto& one_of(Items& items) {
    return items[static_cast<std::size_t>(below(std::ssize(items)))];
  }

  std::size_t draw(std::discrete_distribution<std::size_t>& distribution) { return distribution(bits_); }

  std::string word(i64 shortest, i64 longest) {
    static constexpr std::string_view kConsonants = "bcdfghklmnprstvwz";
    static constexpr std::string_view kVowels = "aeiou";
    std::string word;
    for (const i64 size = between(shortest, longest); std::ssize(word) < size;)
      word += one_of(word.size() % 2 == 0 ? kConsonants : kVowels);
    return word;
  }

  std::string name(i64 shortest, i64 longest) {
    std::string name = word(shortest, longest);
    name.front() += 'A' - 'a';
    return name;
  }

 private:
  std::mt19937_64 bits_;
  std::normal_distribution<double> normal_;
};

std::discrete_distribution<std::size_t> zipf(std::size_t count) {
  return {count, 0.5, static_cast<double>(count) + 0.5, [](double rank) { return 1 / rank; }};
}

template <class Make>
std::vector<std::string> distinct(std::size_t count, Make make) {
  std::vector<std::string> all;
  for (std::set<std::string> seen; all.size() < count;) {
    if (const auto [entry, is_new] = seen.insert(make(all.size())); is_new) all.push_back(*entry);
  }
  return all;
}

/// About 8 bytes each. A few have over 15, and some are not ASCII.
std::vector<std::string> places(Random& random) {
  return distinct(400, [&](std::size_t /*index*/) {
    const std::string name = random.name(4, 9);
    const i64 percent = random.below(100);
    if (percent < 14) return name + " " + random.name(3, 8);
    if (percent < 19) return name + "é";
    return percent < 20 ? name + " " + random.name(5, 8) + "-" + random.name(5, 8) : name;
  });
}

void write_measurements(const Path& folder, i64 bytes, Random& random) {
  std::vector<std::pair<std::string, double>> stations;
  for (const std::string& name : places(random)) stations.emplace_back(name, random.between(-50, 299));
  for (Output out(folder / "measurements.txt"); out.size() < bytes;) {
    const auto& [name, mean] = random.one_of(stations);
    const i64 tenths = std::clamp<i64>(std::lround(mean + 100 * random.normal()), -999, 999);
    out.print("{};{}{}.{}\n", name, tenths < 0 ? "-" : "", std::abs(tenths) / 10, std::abs(tenths) % 10);
  }
}

/// A day of a code host's public events, up to 4 s out of order.
class Events {
 public:
  explicit Events(Random& random) : random_(random) {}

  void write(const Path& folder, i64 bytes) {
    Output out(folder / "events.jsonl");
    for (i64 id = 38'000'000'000; out.size() < bytes; id += random_.between(1, 9)) {
      const i64 second = std::max<i64>(0, out.size() * 86400 / bytes - random_.below(5));
      const std::size_t user = random_.draw(popular_);
      const std::size_t repo = random_.draw(popular_);
      const std::string_view type = kTypes[random_.draw(types_)];
      out.print(R"({{"id":"{0}","type":"{1}Event","actor":{{"id":{2},"login":"{3}","display_login":"{3}",)"
                R"("gravatar_id":"","url":"https://api.example.com/users/{3}",)"
                R"("avatar_url":"https://avatars.example.com/u/{2}?"}},)"
                R"("repo":{{"id":{4},"name":"{5}","url":"https://api.example.com/repos/{5}"}},"payload":{6})",
                id, type, user * 1777 + 5, users_[user], repo * 9973 + 11, repos_[repo], payload(type, id, user));
      out.print(R"(,"public":true,"created_at":"2024-05-01T{:02}:{:02}:{:02}Z")", second / 3600, second / 60 % 60,
                second % 60);
      if (repo % 4 == 0)
        out.print(R"(,"org":{{"id":{},"login":"{}"}})", repo * 31, repos_[repo].substr(0, repos_[repo].find('/')));
      out.print("}}\n");
    }
  }

 private:
  static constexpr std::string_view kTypes[]{"Push",         "Create", "PullRequest", "Watch",
                                             "IssueComment", "Issues", "Delete",      "Fork"};

  std::string payload(std::string_view type, i64 id, std::size_t user) {
    if (type == "Push") return push(id, users_[user]);
    if (type == "Watch") return R"({"action":"started"})";
    if (type == "Create" || type == "Delete") {
      return fmt::format(R"({{"ref":"{}","ref_type":"branch","description":null,"pusher_type":"user"}})",
                         random_.word(4, 20));
    }
    if (type == "Fork") {
      return fmt::format(R"({{"forkee":{{"id":{},"full_name":"{}","private":false,"description":"{}"}}}})",
                         random_.below(1'000'000'000), random_.one_of(repos_), text(3, 12));
    }
    return fmt::format(R"({{"action":"opened","{}":{{"number":{},"title":"{}","user":{{"login":"{}","type":"User"}},)"
                       R"("labels":[{{"name":"{}"}}],"state":"open","body":"{}"}}}})",
                       type == "PullRequest" ? "pull_request" : "issue", random_.below(9000), text(3, 9),
                       users_[random_.draw(popular_)], words_[random_.draw(common_)], text(10, 120));
  }

  std::string push(i64 id, const std::string& user) {
    std::vector<std::string> commits(static_cast<std::size_t>(random_.below(4) > 0 ? 1 : random_.between(2, 4)));
    for (std::string& commit : commits) {
      commit = fmt::format(
          R"({{"sha":"{0}","author":{{"email":"{1}@example.com","name":"{1}"}},"message":"{2}","distinct":true}})",
          random_.sha(), user, text(2, 14));
    }
    return fmt::format(R"({{"push_id":{},"size":{},"ref":"refs/heads/main","head":"{}","commits":[{}]}})", id / 2,
                       commits.size(), random_.sha(), fmt::join(commits, ","));
  }

  std::string text(i64 fewest_words, i64 most_words) {
    static constexpr std::string_view kRareGaps[]{R"(\n\n)", R"( \"ok\" )", " é "};
    std::string text;
    for (i64 words = random_.between(fewest_words, most_words); words > 0; --words) {
      text += words_[random_.draw(common_)];
      text += random_.below(20) == 0 ? random_.one_of(kRareGaps) : " ";
    }
    return text;
  }

  Random& random_;
  std::vector<std::string> users_ =
      distinct(50'000, [this](std::size_t index) { return random_.word(4, 14) + (index % 25 == 0 ? "[bot]" : ""); });
  std::vector<std::string> repos_ = distinct(50'000, [this](std::size_t index) {
    return random_.word(4, 12) + "/" + random_.word(3, 18) + (index % 30 == 7 ? ".github.io" : "");
  });
  std::vector<std::string> words_ = distinct(5'000, [this](std::size_t /*index*/) { return random_.word(2, 9); });
  std::discrete_distribution<std::size_t> popular_ = zipf(users_.size());
  std::discrete_distribution<std::size_t> common_ = zipf(words_.size());
  std::discrete_distribution<std::size_t> types_{55, 12, 9, 7, 7, 4, 4, 2};
};

std::string money(i64 cents, char decimal = '.') { return fmt::format("{}{}{:02}", cents / 100, decimal, cents % 100); }

/// Four quotes to a trade, in the order of their times. 500 MB make a trading day of 6.5 hours.
void write_market(const Path& folder, i64 bytes, Random& random) {
  struct Symbol {
    std::string name;
    i64 bid;
    i64 spread = 2;
    i64 last_quoted = -1;
  };
  std::vector<Symbol> symbols;
  const auto ticker = [&](std::size_t /*index*/) {
    std::string name(static_cast<std::size_t>(random.between(3, 4)), 0);
    for (char& letter : name) letter = static_cast<char>(random.between('A', 'Z'));
    return name == "NULL" ? "NUL" : name;
  };
  for (const std::string& name : distinct(500, ticker)) symbols.push_back({name, random.between(2'000, 49'999)});
  auto popular = zipf(symbols.size());
  Output trades(folder / "trades.csv");
  Output quotes(folder / "quotes.csv");
  trades.print("time,symbol,price,size,exchange\n");
  quotes.print("time,symbol,bid,ask,bid_size,ask_size\n");
  const i64 span = std::clamp<i64>(bytes * 468 / 10'000, 600'000, 23'400'000);
  while (trades.size() + quotes.size() < bytes) {
    const i64 ms = 48'600'000 + (trades.size() + quotes.size()) * span / bytes;
    Symbol& symbol = symbols[random.draw(popular)];
    const std::string time =
        fmt::format("2024-05-01T{:02}:{:02}:{:02}.{:03}Z", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60, ms % 1000);
    if (random.below(5) == 0) {
      const i64 size = random.below(3) > 0 ? random.between(1, 100) : 100 * random.between(1, 10);
      trades.print("{},{},{},{},{}\n", time, symbol.name, money(symbol.bid + random.between(0, symbol.spread)), size,
                   "NQPZKD"[random.below(6)]);
    } else if (std::exchange(symbol.last_quoted, ms) != ms) {  // So that "the latest quote" has one meaning.
      symbol.bid = std::max<i64>(100, symbol.bid + random.between(-1, 1));
      symbol.spread = random.between(1, 5);
      quotes.print("{},{},{},{},{},{}\n", time, symbol.name, money(symbol.bid), money(symbol.bid + symbol.spread),
                   100 * random.between(1, 20), 100 * random.between(1, 20));
    }
  }
}

struct Shape {
  const char* name;
  int files = 1;
  int unused_columns = 0;
  bool quotes_text = false;
  char separator = ',';
  char decimal = '.';
  const char* line_end = "\n";
};

void write_sales(const Path& folder, i64 bytes, const Shape& shape, Random& random) {
  const std::vector<std::string> shops = places(random);
  const auto note = [&] {
    static constexpr std::string_view kGaps[]{" ", " ", " ", " ", ", ", ", ", "\n", " \"\""};
    std::string note = random.below(20) == 0 ? "refund" : random.word(3, 12);
    for (i64 words = shape.quotes_text ? random.between(1, 12) : 0; words > 0; --words)
      note.append(random.one_of(kGaps)).append(random.word(2, 9));
    return note;
  };
  const std::string_view quote = shape.quotes_text ? "\"" : "";
  std::filesystem::create_directory(folder / shape.name);
  for (int file = 0; file < shape.files; ++file) {
    Output out(folder / shape.name / fmt::format("{:04}.csv", file));
    std::vector<std::string> cells{"shop", "note"};
    for (int column = 0; column < shape.unused_columns; ++column) cells.push_back(fmt::format("extra{}", column));
    cells.emplace_back("price");
    while (out.size() < bytes / shape.files) {
      out.print("{}{}", fmt::join(cells, {&shape.separator, 1}), shape.line_end);
      cells[0] = fmt::format("{0}{1}{0}", quote, random.one_of(shops));
      cells[1] = fmt::format("{0}{1}{0}", quote, note());
      for (std::size_t cell = 2; cell + 1 < cells.size(); ++cell)
        cells[cell] = cell % 3 == 0 ? random.word(2, 12) : std::to_string(random.below(10'000));
      cells.back() = money(random.between(1, 99'999), shape.decimal);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    fmt::print(stderr, "usage: make_files FOLDER MEGABYTES SEED\n");
    return 2;
  }
  const Path folder = argv[1];
  const i64 bytes = std::stoll(argv[2]) * 1'000'000;
  Random random(std::stoull(argv[3]));
  write_measurements(folder, bytes, random);
  Events(random).write(folder, bytes);
  write_market(folder, bytes, random);
  for (const Shape& shape : {Shape{.name = "plain"},
                             {.name = "wide", .unused_columns = 97},
                             {.name = "quoted", .quotes_text = true},
                             {.name = "crlf", .line_end = "\r\n"},
                             {.name = "decimal_commas", .separator = ';', .decimal = ','},
                             {.name = "small_files", .files = 1000}}) {
    write_sales(folder, bytes * 2 / 5, shape, random);
  }
}
