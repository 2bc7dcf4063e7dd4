// Standard error, written by a thread of its own, since whoever reads it may stop.
#pragma once

#include <spdlog/common.h>

#include <cstdint>

namespace sidecar {

// Past this, lines are dropped and counted.
inline constexpr size_t kMaxUnwrittenLogBytes = size_t{256} * 1024;

spdlog::sink_ptr NewLogSink();
uint64_t DroppedLogLines();
// Waits until all is written, for a second at most.
void FlushLog();

}  // namespace sidecar
