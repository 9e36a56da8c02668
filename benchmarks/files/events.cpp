// How many events of each type a code host has in each hour, leaving out bots and web sites.

#include <millrace/millrace.hpp>

using namespace std::chrono_literals;

struct Actor {
  std::string login;
};
MILLRACE_RECORD(Actor, login)

struct Repository {
  std::string name;
};
MILLRACE_RECORD(Repository, name)

struct Event {
  std::string type;
  Actor actor;
  Repository repo;
  millrace::Timestamp created_at;
};
MILLRACE_RECORD(Event, type, actor, repo, created_at)

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env) {
    env.read_json_lines<Event>("events.jsonl")
        .with_event_time(&Event::created_at, millrace::out_of_order_by(5s))
        .filter([](const Event& event) {
          return !event.actor.login.ends_with("[bot]") && !event.repo.name.ends_with(".github.io");
        })
        .key_by(&Event::type)
        .window(millrace::tumbling(1h))
        .with_bounds()
        .count()
        .map([](const auto& hour) { return std::tuple(hour.key, hour.start, hour.value); })
        .write_csv("-", {.columns = {"type", "hour", "events"}});
    env.execute();
  });
}
