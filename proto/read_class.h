// What decides where a read queues in a store, and how it ranks there.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace sidecar {

// A resource group's name, kept without an allocation. TiDB allows none longer.
class GroupName {
 public:
  GroupName() = default;
  // A longer name is dropped, since a part of it could name another group.
  explicit GroupName(std::string_view name) {
    if (name.size() > bytes_.size()) return;
    std::ranges::copy(name, bytes_.begin());
    size_ = static_cast<uint8_t>(name.size());
  }

  std::string_view view() const { return {bytes_.data(), size_}; }
  bool operator==(const GroupName&) const = default;

 private:
  std::array<char, 32> bytes_{};
  uint8_t size_ = 0;
};

struct ReadClass {
  static constexpr uint8_t kPriorities = 3;
  static constexpr uint8_t kHighestGroupPriority = 16;  // A higher one aborts the store.
  static constexpr size_t kPools = size_t{2} * kPriorities * 3;

  bool coprocessor = false;
  uint8_t priority = 0;        // The context's own, below kPriorities.
  uint8_t group_priority = 0;  // Resource control's override, or 0.
  GroupName group;

  // Reads with different numbers may not share a queue. By default all share their threads, with a
  // limit for each of three bands of group priority. A setting gives storage or the coprocessor a
  // pool of its own for each priority.
  size_t pool() const {
    const size_t band =
        group_priority > 10 ? 2 : (group_priority == 0 || group_priority > 5 ? 1 : 0);
    return ((coprocessor ? kPriorities : 0) + size_t{priority}) * 3 + band;
  }

  bool operator==(const ReadClass&) const = default;
};

}  // namespace sidecar
