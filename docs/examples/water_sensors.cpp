// A rich reduce. The log, on stderr, shows one open() for each subtask, and that a key's first record makes no call.

#include <millrace/millrace.hpp>

struct WaterSensor {
  std::string id;
  std::int64_t ts;
  int vc;
};
MILLRACE_RECORD(WaterSensor, id, ts, vc)

class AddLevels {
 public:
  void open(millrace::RuntimeContext& context) {
    context_ = &context;
    context.log("open {}/{}", context.subtask_index(), context.parallelism());
  }

  WaterSensor operator()(WaterSensor a, const WaterSensor& b) const {
    context_->log("reduce({}, {})", millrace::to_text(a), millrace::to_text(b));
    return {std::move(a.id), b.ts, a.vc + b.vc};
  }

 private:
  const millrace::RuntimeContext* context_ = nullptr;
};

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env) {
    const std::vector<WaterSensor> readings{{"sensor_1", 1607527992000, 20},
                                            {"sensor_2", 1607527993000, 10},
                                            {"sensor_1", 1607527994000, 60},
                                            {"sensor_2", 1607527996000, 60},
                                            {"sensor_2", 1607527995000, 90}};
    env.from_collection(readings).key_by(&WaterSensor::id).reduce(AddLevels{}).print();
    env.execute();
  });
}
