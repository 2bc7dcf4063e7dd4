// The input is a protobuf message, and is read as each kind that the sidecar scans.
#include <array>

#include "tests/fuzz/target.h"
#include "tests/fuzz/wire_oracle.h"

namespace sidecar::fuzz {

void TestOneInput(std::string_view input) {
  const auto require_agreement = [](const oracle::Verdict& verdict) {
    Require(verdict.disagreement.empty(), "Protobuf agrees on " + verdict.disagreement);
  };
  for (const auto judge :
       {oracle::OnFields, oracle::OnBatch, oracle::OnGet, oracle::OnBatchGet, oracle::OnCoprocessor,
        oracle::OnPrewrite, oracle::OnResponse, oracle::OnCoprocessorResponse,
        oracle::OnFeedRequest, oracle::OnFeedEvent}) {
    require_agreement(judge(input));
  }
  std::array<uint64_t, 4> ids{};
  if (input.size() > sizeof ids) return;
  input.copy(reinterpret_cast<char*>(ids.data()), sizeof ids);
  require_agreement(oracle::OnMadeUpMessages(ids[0], {ids[1], ids[2]}, ids[3]));
}

}  // namespace sidecar::fuzz
