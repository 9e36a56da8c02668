#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace millrace {

/// Lets a source or a sink say that it cannot do its work for now, though it has not given up.
///
/// Threads: any. Copies share one report, and stay valid after the job. One that is default-constructed reports where
/// nobody looks. Each call takes a lock, so make it when something changes, and not for each record.
class TroubleReporter {
 public:
  /// `cause` is a clause such as "no broker of localhost:9092 can be reached". It replaces the one before.
  void report(std::string cause) const {
    const std::scoped_lock lock(report_->mutex);
    report_->cause = std::move(cause);
  }

  /// The trouble is over.
  void clear() const { report({}); }

  /// Empty if there is no trouble.
  std::string cause() const {
    const std::scoped_lock lock(report_->mutex);
    return report_->cause;
  }

 private:
  struct Report {
    std::mutex mutex;
    std::string cause;
  };

  std::shared_ptr<Report> report_ = std::make_shared<Report>();
};

}  // namespace millrace
