#include "proxy/admin/process_metrics.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "proxy/log_sink.h"
#include "proxy/transport/block.h"
#include "proxy/transport/handles.h"
#include "proxy/transport/tallies.h"

namespace sidecar {
namespace {

const std::time_t kStartTime = std::time(nullptr);

int64_t ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

int64_t OpenDescriptors() {
  std::error_code error;
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd", error), {});
}

prometheus::ClientMetric ValueOf(auto number,
                                 std::vector<prometheus::ClientMetric::Label> labels = {}) {
  prometheus::ClientMetric metric;
  metric.label = std::move(labels);
  metric.counter.value = metric.gauge.value = static_cast<double>(number);
  return metric;
}

}  // namespace

void CollectProcessMetrics(std::vector<prometheus::MetricFamily>& families) {
  using enum prometheus::MetricType;
  const auto add_gauge = [&](const char* name, const char* help, auto number) {
    families.push_back({name, help, Gauge, {ValueOf(number)}});
  };
  add_gauge("process_resident_memory_bytes", "Resident memory.", ResidentBytes());
  add_gauge("process_open_fds", "Open file descriptors.", OpenDescriptors());
  add_gauge("process_max_fds", "The limit on file descriptors.", DescriptorLimit());
  add_gauge("process_start_time_seconds", "When the process started, in Unix time.", kStartTime);
  add_gauge("tikv_sidecar_buffered_bytes", "Memory that holds traffic.", BufferedBytes());
  add_gauge("tikv_sidecar_upstream_connections",
            "Open connections that carry traffic to PD and stores.",
            tallies.upstream_connections.load());
  families.push_back({"process_cpu_seconds_total",
                      "User and system CPU time.",
                      Counter,
                      {ValueOf(static_cast<double>(std::clock()) / CLOCKS_PER_SEC)}});
  families.push_back({"tikv_sidecar_log_lines_dropped_total",
                      "Lines that standard error did not take in time.",
                      Counter,
                      {ValueOf(DroppedLogLines())}});
  families.push_back(
      {"tikv_sidecar_tls_handshake_failures_total",
       "TLS handshakes that failed, by whom they were with.",
       Counter,
       {ValueOf(tallies.client_handshakes_failed.load(), {{"side", "client"}}),
        ValueOf(tallies.upstream_handshakes_failed.load(), {{"side", "upstream"}})}});
}

}  // namespace sidecar
