// Holds the wire scanner and rewriter against real Protobuf, for the fuzzer and the property tests.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/ids.h"

namespace sidecar::oracle {

struct Verdict {
  bool compared = false;     // Protobuf takes the bytes as this kind of message.
  std::string disagreement;  // Empty if there is none.
};

// Each scans any bytes, and judges the result if they are a valid message.
Verdict OnFields(std::string_view bytes);
Verdict OnBatch(std::string_view bytes);
Verdict OnGet(std::string_view bytes);
Verdict OnBatchGet(std::string_view bytes);
Verdict OnCoprocessor(std::string_view bytes);
Verdict OnPrewrite(std::string_view bytes);
Verdict OnResponse(std::string_view bytes);
Verdict OnCoprocessorResponse(std::string_view bytes);
Verdict OnFeedRequest(std::string_view bytes);
Verdict OnFeedEvent(std::string_view bytes);

// Protobuf must find these ids, and nothing else of note, in each message that the sidecar makes
// up.
Verdict OnMadeUpMessages(RegionId region, const Peer& leader, uint64_t request);

}  // namespace sidecar::oracle
