#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace sidecar {

struct Header {
  std::string_view name;
  std::string_view value;
  bool sensitive = false;  // HPACK must never index it.
};

// One block of headers or trailers, in order, in a single allocation.
class Headers {
 public:
  class Iterator {
   public:
    explicit Iterator(const char* at) : at_(at) {}
    Header operator*() const;
    Iterator& operator++();
    bool operator==(const Iterator&) const = default;

   private:
    const char* at_;
  };

  Headers() = default;
  Headers(std::initializer_list<Header> headers);

  // `header` must not point into this block.
  void Add(const Header& header);
  // Every header of that name.
  void Remove(std::string_view name);
  // The first of that name.
  std::optional<std::string_view> Find(std::string_view name) const;

  Iterator begin() const { return Iterator(packed_.data()); }
  Iterator end() const { return Iterator(packed_.data() + packed_.size()); }
  bool empty() const { return packed_.empty(); }
  size_t bytes() const { return packed_.size(); }

 private:
  std::string packed_;  // For each header: its Sizes, its name, its value.
};

}  // namespace sidecar
