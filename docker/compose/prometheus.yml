rule_files: [alerts.yml]
scrape_configs:
  - job_name: tikv-sidecar
    scrape_interval: 15s
    static_configs:
      - targets: ["pod:12390"]
