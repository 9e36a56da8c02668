#include <millrace/api/job.hpp>

#include <millrace/engine/job/execution.hpp>

namespace millrace {

JobResult Job::wait() const { return execution_->wait(); }
void Job::stop() const { execution_->request(detail::JobControl::Request::stop); }
void Job::drain() const { execution_->request(detail::JobControl::Request::drain); }
void Job::cancel() const { execution_->cancel(); }
JobResult Job::metrics() const { return execution_->metrics(); }

void Job::checkpoint(const Path& keep_at) const { execution_->checkpoint(keep_at.string()); }

bool Job::rescale(int parallelism) const { return execution_->rescale(parallelism); }

}  // namespace millrace
