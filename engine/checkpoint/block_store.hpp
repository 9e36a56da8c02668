#pragma once

#include <millrace/engine/checkpoint/manifest.hpp>

#include <deque>
#include <mutex>

namespace millrace::detail {

/// Where the blocks of one checkpoint are. Threads: any, but all put() before any get().
class BlockStore {
 public:
  virtual ~BlockStore() = default;

  /// Notes in `block` where the bytes went, and empties `bytes`.
  virtual void put(Encoder& bytes, Block& block) = 0;

  /// May use `buffer`. Throws Error if the block is damaged.
  virtual std::string_view get(const Block& block, std::string& buffer) const = 0;
};

class MemoryBlocks final : public BlockStore {
 public:
  void put(Encoder& bytes, Block& block) override {
    const std::scoped_lock lock(mutex_);
    block.offset = blocks_.size();
    block.size = blocks_.emplace_back(bytes.take()).size();
  }

  std::string_view get(const Block& block, std::string& /*buffer*/) const override { return blocks_[block.offset]; }

 private:
  std::mutex mutex_;
  std::deque<std::string> blocks_;
};

}  // namespace millrace::detail
