#pragma once

#include <prometheus/metric_family.h>

#include <vector>

namespace sidecar {

// Memory, CPU, descriptors and TLS failures: what is read at each scrape, and not counted by the
// control loop. The names that begin with process_ are those of every Prometheus client.
void CollectProcessMetrics(std::vector<prometheus::MetricFamily>& families);

}  // namespace sidecar
