#include "proxy/transport/headers.h"

#include <cstring>

namespace sidecar {
namespace {

constexpr size_t kTypicalBytes = 384;

struct Sizes {
  uint32_t name : 31;
  uint32_t sensitive : 1;
  uint32_t value;
};

}  // namespace

Header Headers::Iterator::operator*() const {
  Sizes sizes{};
  std::memcpy(&sizes, at_, sizeof sizes);
  const char* name = at_ + sizeof sizes;
  return {{name, sizes.name}, {name + sizes.name, sizes.value}, sizes.sensitive != 0};
}

Headers::Iterator& Headers::Iterator::operator++() {
  at_ = (**this).value.end();
  return *this;
}

Headers::Headers(std::initializer_list<Header> headers) {
  for (const Header& header : headers) Add(header);
}

void Headers::Add(const Header& header) {
  if (packed_.empty()) packed_.reserve(kTypicalBytes);
  const Sizes sizes{static_cast<uint32_t>(header.name.size()) & 0x7FFFFFFFU,
                    header.sensitive ? 1U : 0U, static_cast<uint32_t>(header.value.size())};
  packed_.append(reinterpret_cast<const char*>(&sizes), sizeof sizes);
  packed_.append(header.name);
  packed_.append(header.value);
}

void Headers::Remove(std::string_view name) {
  if (!Find(name)) return;
  Headers kept;
  for (const Header& header : *this) {
    if (header.name != name) kept.Add(header);
  }
  *this = std::move(kept);
}

std::optional<std::string_view> Headers::Find(std::string_view name) const {
  for (const Header& header : *this) {
    if (header.name == name) return header.value;
  }
  return std::nullopt;
}

}  // namespace sidecar
