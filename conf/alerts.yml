# Prometheus alerting rules for tikv-sidecar. Scrape each cluster's sidecars as one job whose name
# starts with "tikv-sidecar". What every sidecar sees at once, such as an ill store, is summed by
# job, so that a thousand sidecars raise one alert.
groups:
  - name: tikv-sidecar-process
    rules:
      - alert: TikvSidecarDown
        expr: up{job=~"tikv-sidecar.*"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The sidecar at {{ $labels.instance }} does not answer.
          action: Its clients have no other way to the cluster. Start it, and read its log for why it stopped.

      # One or two restarts are an upgrade and its rollback.
      - alert: TikvSidecarRestarting
        expr: changes(process_start_time_seconds{job=~"tikv-sidecar.*"}[15m]) > 3
        labels:
          severity: warning
        annotations:
          summary: The sidecar at {{ $labels.instance }} has restarted {{ $value }} times in 15 minutes.
          action: Read its log, and the kernel's for a lack of memory.

      - alert: TikvSidecarShortOfFiles
        expr: process_open_fds{job=~"tikv-sidecar.*"} / process_max_fds > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The sidecar at {{ $labels.instance }} has {{ $value | humanizePercentage }} of its file limit in use.
          action: Raise LimitNOFILE, or find the client that leaks connections.

      - alert: TikvSidecarReloadRefused
        expr: tikv_sidecar_last_reload_successful == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The sidecar at {{ $labels.instance }} refused its new {{ $labels.what }}.
          action: It runs on the old ones, but a restart may fail. Run tikv-sidecar check, and mend what it names.

  - name: tikv-sidecar-cluster
    rules:
      - alert: TikvSidecarPDUnreachable
        expr: count by (job) (tikv_sidecar_pd_reachable == 0)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value }} of the sidecars reach no PD member.'
          action: If that is all of them, look at PD. Otherwise run tikv-sidecar doctor on their hosts.

      # A store that is pinned as avoided is one that an operator already knows of.
      - alert: TikvSidecarStoreHalfDead
        expr: |
          count by (job, store) (
            tikv_sidecar_store_state{state="half-dead"} == 1
            unless on (job, instance, store) tikv_sidecar_store_pinned{as="avoided"}
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Store {{ $labels.store }} answers but serves no reads, say {{ $value }} of the sidecars.
          action: PD may still call it healthy. Evict its leaders, look at its disk and read pool, and restart it.

      # A rolling restart has each store back sooner.
      - alert: TikvSidecarStoreDown
        expr: count by (job, store) (tikv_sidecar_store_state{state="down"} == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Store {{ $labels.store }} is down, say {{ $value }} of the sidecars.
          action: If that is all of them, start the store. Otherwise run tikv-sidecar doctor on their hosts.

      - alert: TikvSidecarStoreFlapping
        expr: |
          max by (job, store) (
            sum without (state) (increase(tikv_sidecar_store_state_changes_total{state=~"half-dead|down"}[30m]))
          ) > 5
        labels:
          severity: warning
        annotations:
          summary: Store {{ $labels.store }} has fallen ill {{ $value | printf "%.0f" }} times in 30 minutes.
          action: Read the evidence with tikv-sidecar explain --store {{ $labels.store }}, and evict its leaders until it is mended.

      # The window is shorter than the wait, so the burst at a store's death does not fire it.
      - alert: TikvSidecarRequestsFailing
        expr: |
          sum by (job) (rate(tikv_sidecar_interventions_total{action="fail"}[2m]))
            / sum by (job) (rate(tikv_sidecar_requests_total[2m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The sidecars fail {{ $value | humanizePercentage }} of requests, for want of a leader to send them to.
          action: Run tikv-sidecar explain for the store and the reason. Look for regions without a quorum, or a cut link.

      - alert: TikvSidecarBudgetSpent
        expr: count by (job, budget) (avg_over_time(tikv_sidecar_budget_available_ratio[2m]) < 0.1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} of the sidecars have spent their budget of {{ $labels.budget }}.'
          action: Requests beyond it wait or get the ill store's answer. Find that store with tikv-sidecar status, and evict its leaders.

  - name: tikv-sidecar-tls
    rules:
      # cert-manager and its like have renewed by then. Lower both limits for short-lived certificates.
      - alert: TikvSidecarCertificateExpiring
        expr: |
          min by (job, certificate) (tikv_sidecar_certificate_expiry_timestamp_seconds) - time() < 7 * 86400 >= 86400
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A sidecar's {{ $labels.certificate }} expires in {{ $value | humanizeDuration }}.
          action: Replace the files. The sidecar loads them without a restart.

      - alert: TikvSidecarCertificateLastDay
        expr: tikv_sidecar_certificate_expiry_timestamp_seconds - time() < 86400
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.certificate }} of the sidecar at {{ $labels.instance }} has expired, or will within a day.
          action: Replace the files now, as every new connection needs them. The sidecar loads them without a restart.

      # Port checks fail a handshake on the listeners now and then. Nothing should upstream.
      - alert: TikvSidecarHandshakesFailing
        expr: |
          count by (job, side) (
            rate(tikv_sidecar_tls_handshake_failures_total{side="upstream"}[5m]) > 0
            or rate(tikv_sidecar_tls_handshake_failures_total{side="client"}[5m]) > 0.5
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: TLS handshakes keep failing on the {{ $labels.side }} side of {{ $value }} of the sidecars.
          action: The log has the cause. Run tikv-sidecar doctor, and compare the CA and cert-allowed-cn at both ends.
