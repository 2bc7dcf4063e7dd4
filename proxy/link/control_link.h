#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "health/evidence.h"
#include "proxy/link/store_records.h"
#include "routing/pd_locator.h"
#include "routing/question.h"

namespace sidecar {

class CaptureDesk;
class FeedBoard;
enum class RegionAnswer : uint8_t;

// What a worker can tell or ask the control loop. Every method may be called from any thread, and
// returns at once. Messages arrive in the order that they were sent.
class ControlLink {
 public:
  // For each store that was given, the address to tell the client.
  using OnAdmitted = absl::AnyInvocable<void(std::vector<absl::StatusOr<std::string>>)>;

  virtual ~ControlLink() = default;

  // The verdict goes to the worker that made the ticket.
  virtual void Ask(Ticket ticket, const Question& question) = 0;
  virtual void Withdraw(Ticket ticket) = 0;
  // Has the verdict recorded as one that would have been carried out.
  virtual void Observe(const Question& question) = 0;
  // Records a verdict that the worker has reached by itself.
  virtual void ReportVerdict(const Question& question, const Verdict& verdict) = 0;
  virtual void Report(StoreId store, const Evidence& evidence) = 0;
  virtual void ReportNotLeader(RegionId region, StoreId store) = 0;
  virtual void ReportRegions(RegionAnswer kind, std::string answer) = 0;
  virtual void ReportMembers(MembersAnswer answer) = 0;
  virtual void ReportPdTrouble() = 0;

  // Calls back on the control loop, once the stores' ports are saved and open.
  virtual void AdmitStores(std::vector<StoreRecord> stores, OnAdmitted on_admitted) = 0;

  virtual CaptureDesk& captures() = 0;
  virtual FeedBoard& feeds() = 0;
};

// The low bits of a ticket name its worker. The top bit marks one that belongs to none.
inline constexpr size_t kMaxWorkers = 64;

}  // namespace sidecar
