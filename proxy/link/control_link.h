// What a worker can tell or ask the control loop. Every method may be called from any thread, and
// returns at once. Messages arrive in the order that they were sent.
#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "proxy/link/store_records.h"
#include "routing/pd/pd_locator.h"
#include "routing/request/store_context.h"

namespace sidecar {

// PD's kinds of answer that hold regions.
enum class RegionAnswer : uint8_t { kOne, kScan, kBatchScan, kQuery };

// Its queue is bounded. Past that, all but a denial may be dropped.
class ControlLink : public Reports {
 public:
  // For each store that was given, the address to tell the client.
  using OnAdmitted = absl::AnyInvocable<void(std::vector<absl::StatusOr<std::string>>)>;

  // The answer goes to the worker that made the ticket. False if none will come.
  virtual bool Ask(Ticket ticket, const Question& question) = 0;
  virtual void ReportRegions(RegionAnswer kind, std::string answer) = 0;
  virtual void ReportMembers(MembersAnswer answer) = 0;
  virtual void ReportPdTrouble() = 0;
  // Calls back on the control loop, once the stores' ports are saved and open. False if it will
  // not.
  virtual bool AdmitStores(std::vector<StoreRecord> stores, OnAdmitted on_admitted) = 0;

  std::atomic<size_t> held_requests{0};
};

// The low bits of a ticket name its worker.
inline constexpr size_t kMaxWorkers = 64;

}  // namespace sidecar
