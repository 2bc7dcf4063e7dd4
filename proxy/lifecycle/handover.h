// --take-over, between two supervisors. The running one offers its estate, and goes on serving. It
// lets go only when the new one says that it is ready, so a new one that fails costs nothing.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <optional>

#include "proxy/lifecycle/estate.h"
#include "proxy/transport/listener.h"

namespace sidecar {

// The new supervisor's side. It blocks.
class Takeover {
 public:
  // Fills in the lock, the listeners and the memo. The error is OutOfRange if the other has gone.
  static absl::StatusOr<Takeover> Begin(Fd connection, Estate& estate);
  // Has the old one let go, and returns the socket for the next handover.
  absl::StatusOr<Fd> Commit();

 private:
  Fd connection_;
  Fd handover_socket_;
  uint64_t predecessor_ = 0;
};

// The running supervisor's side.
class Handover {
 public:
  // None may destroy the handover.
  class Owner {
   public:
    virtual ~Owner() = default;
    // Must lead to Offer or Abandon.
    virtual void OnSuccessor() = 0;
    virtual void OnHandedOver() = 0;
    virtual void OnHandoverAbandoned() = 0;
  };

  Handover(Loop& loop, Owner& owner) : loop_(loop), owner_(owner) {}

  void Open(Fd listening);
  void Close() { listener_.reset(); }
  void Offer(const Estate& estate);
  // Does nothing without a successor.
  void Abandon(std::string_view cause);
  bool has_successor() const { return successor_.valid(); }

 private:
  void Greet(Fd successor);
  void OnAnswer();
  void Dismiss();

  Loop& loop_;
  Owner& owner_;
  std::optional<Listener> listener_;
  Fd successor_;
  pid_t successor_pid_ = 0;
  std::optional<ReadWatch> answer_;
  Timer patience_{loop_, [this] { Abandon("the new process was not ready in time"); }};
};

}  // namespace sidecar
