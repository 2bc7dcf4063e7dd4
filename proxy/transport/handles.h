// Owners for the C libraries' handles.
#pragma once

#include <event2/event.h>
#include <sys/resource.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <system_error>
#include <utility>

namespace sidecar {

template <auto Free>
struct FreeWith {
  void operator()(auto* handle) const { Free(handle); }
};

using EventHandle = std::unique_ptr<event, FreeWith<event_free>>;

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (valid()) close(fd_);
  }

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

inline int64_t DescriptorLimit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return static_cast<int64_t>(files.rlim_cur);
}

inline std::string ErrorText(int error) {
  std::string text = std::generic_category().message(error);
  if (error != EMFILE) return text;
  return text + " (the limit is " + std::to_string(DescriptorLimit()) +
         " file descriptors; raise ulimit -n or LimitNOFILE)";
}

// Such a failure says nothing of the peer.
inline bool IsShortageOfThisHost(int error) {
  return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}

}  // namespace sidecar
