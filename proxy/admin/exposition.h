// Gathers series in any order, and has prometheus-cpp write them out.
#pragma once

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <map>

namespace sidecar {

class Exposition {
 public:
  using Labels = std::map<std::string, std::string_view>;

  // Its type is that of Prometheus' convention for the name.
  prometheus::ClientMetric& Add(const std::string& name, const char* help, const Labels& labels,
                                auto value) {
    using enum prometheus::MetricType;
    const auto [place, is_new] = places_.try_emplace(name, families_.size());
    if (is_new) {
      families_.push_back({name.starts_with("process_") ? name : "tikv_sidecar_" + name, help,
                           name.ends_with("_total")
                               ? Counter
                               : (name.ends_with("_duration_seconds") ? Histogram : Gauge)});
    }
    prometheus::ClientMetric& series = families_[place->second].metric.emplace_back();
    for (const auto& [label, text] : labels) series.label.push_back({label, std::string(text)});
    series.counter.value = series.gauge.value = series.histogram.sample_sum =
        static_cast<double>(value);
    return series;
  }

  // One series for each entry of `values`, whose key is the value of `label`.
  void AddEach(const std::string& name, const char* help, Labels labels, const char* label,
               const auto& values) {
    for (const auto& [key, value] : values) {
      labels[label] = key;
      Add(name, help, labels, value);
    }
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string, size_t> places_;
};

}  // namespace sidecar
