# Run with: promtool test rules conf/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a sidecar that stays away, but not a missed scrape or another job
    interval: 1m
    input_series:
      - series: up{job="tikv-sidecar", instance="a"}
        values: 1 1 0x5
      - series: up{job="tikv-sidecar", instance="b"}
        values: 1 1 0 1x4
      - series: up{job="node", instance="a"}
        values: 0x7
    alert_rule_test:
      - {alertname: TikvSidecarDown, eval_time: 2m, exp_alerts: []}
      - alertname: TikvSidecarDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar, instance: a}
            exp_annotations:
              summary: The sidecar at a does not answer.
              action: Its clients have no other way to the cluster. Start it, and read its log for why it stopped.

  - name: a crash loop, but not an upgrade and its rollback
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="tikv-sidecar", instance="a"}
        values: 1 2 3 4 5x20
      - series: process_start_time_seconds{job="tikv-sidecar", instance="b"}
        values: 1 2 3x22
    alert_rule_test:
      - alertname: TikvSidecarRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, instance: a}
            exp_annotations:
              summary: The sidecar at a has restarted 4 times in 15 minutes.
              action: Read its log, and the kernel's for a lack of memory.
      - {alertname: TikvSidecarRestarting, eval_time: 20m, exp_alerts: []}

  - name: few files left
    interval: 1m
    input_series:
      - series: process_open_fds{job="tikv-sidecar", instance="a"}
        values: 900x12
      - series: process_max_fds{job="tikv-sidecar", instance="a"}
        values: 1000x12
      - series: process_open_fds{job="tikv-sidecar", instance="b"}
        values: 900x12
      - series: process_max_fds{job="tikv-sidecar", instance="b"}
        values: 65536x12
    alert_rule_test:
      - {alertname: TikvSidecarShortOfFiles, eval_time: 9m, exp_alerts: []}
      - alertname: TikvSidecarShortOfFiles
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, instance: a}
            exp_annotations:
              summary: The sidecar at a has 90% of its file limit in use.
              action: Raise LimitNOFILE, or find the client that leaks connections.

  - name: a refused reload, but not one that is soon mended
    interval: 1m
    input_series:
      - series: tikv_sidecar_last_reload_successful{job="tikv-sidecar", instance="a", what="certificates"}
        values: 1 0x12
      - series: tikv_sidecar_last_reload_successful{job="tikv-sidecar", instance="a", what="config"}
        values: 1 0 0 1x10
    alert_rule_test:
      - alertname: TikvSidecarReloadRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, instance: a, what: certificates}
            exp_annotations:
              summary: The sidecar at a refused its new certificates.
              action: It runs on the old ones, but a restart may fail. Run tikv-sidecar check, and mend what it names.

  - name: one alert for a PD outage, and none for an election
    interval: 1m
    input_series:
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="a"}
        values: 1 0 1 0x4
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="b"}
        values: 1 0 1 0x4
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="c"}
        values: 1x7
    alert_rule_test:
      - {alertname: TikvSidecarPDUnreachable, eval_time: 3m, exp_alerts: []}
      - alertname: TikvSidecarPDUnreachable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar}
            exp_annotations:
              summary: 2 of the sidecars reach no PD member.
              action: If that is all of them, look at PD. Otherwise run tikv-sidecar doctor on their hosts.

  - name: one alert for a half-dead store, and none for one that an operator avoids
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="1", state="half-dead"}
        values: 0 1x5
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="b", store="1", state="half-dead"}
        values: 0 1x5
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="2", state="half-dead"}
        values: 0 1x5
      - series: tikv_sidecar_store_pinned{job="tikv-sidecar", instance="a", store="2", as="avoided"}
        values: _ 1x5
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="3", state="half-dead"}
        values: 0x6
    alert_rule_test:
      - {alertname: TikvSidecarStoreHalfDead, eval_time: 2m, exp_alerts: []}
      - alertname: TikvSidecarStoreHalfDead
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, store: "1"}
            exp_annotations:
              summary: Store 1 answers but serves no reads, say 2 of the sidecars.
              action: PD may still call it healthy. Evict its leaders, look at its disk and read pool, and restart it.

  - name: a dead store, but not a rolling restart
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="1", state="down"}
        values: 1x12
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="2", state="down"}
        values: 1x4 0x7
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="3", state="down"}
        values: 0x7 1x4
    alert_rule_test:
      - alertname: TikvSidecarStoreDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, store: "1"}
            exp_annotations:
              summary: Store 1 is down, say 1 of the sidecars.
              action: If that is all of them, start the store. Otherwise run tikv-sidecar doctor on their hosts.

  - name: a store that keeps falling ill, but not one fault that many sidecars see, or mere doubts
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_state_changes_total{job="tikv-sidecar", instance="a", store="1", state="half-dead"}
        values: 0+1x4 4x26
      - series: tikv_sidecar_store_state_changes_total{job="tikv-sidecar", instance="a", store="1", state="down"}
        values: 0+1x3 3x27
      - series: tikv_sidecar_store_state_changes_total{job="tikv-sidecar", instance="a", store="2", state="down"}
        values: 0+1x3 3x27
      - series: tikv_sidecar_store_state_changes_total{job="tikv-sidecar", instance="b", store="2", state="down"}
        values: 0+1x3 3x27
      - series: tikv_sidecar_store_state_changes_total{job="tikv-sidecar", instance="a", store="3", state="suspect"}
        values: 0+9x31
    alert_rule_test:
      - alertname: TikvSidecarStoreFlapping
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, store: "1"}
            exp_annotations:
              summary: Store 1 has fallen ill 7 times in 30 minutes.
              action: Read the evidence with tikv-sidecar explain --store 1, and evict its leaders until it is mended.

  - name: lasting failures, but not a burst, hints or an idle client
    interval: 1m
    input_series:
      - series: tikv_sidecar_requests_total{job="tikv-sidecar", instance="a", store="1", kind="read"}
        values: 0+6000x20
      - series: tikv_sidecar_interventions_total{job="tikv-sidecar", instance="a", store="1", action="fail"}
        values: 0 3000x9 3300+300x9
      - series: tikv_sidecar_interventions_total{job="tikv-sidecar", instance="a", store="1", action="hint"}
        values: 0+3000x20
      - series: tikv_sidecar_requests_total{job="tikv-sidecar-idle", instance="a"}
        values: 0x20
      - series: tikv_sidecar_interventions_total{job="tikv-sidecar-idle", instance="a", action="fail"}
        values: 0x20
    alert_rule_test:
      - {alertname: TikvSidecarRequestsFailing, eval_time: 6m, exp_alerts: []}
      - alertname: TikvSidecarRequestsFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar}
            exp_annotations:
              summary: The sidecars fail 5% of requests, for want of a leader to send them to.
              action: Run tikv-sidecar explain for the store and the reason. Look for regions without a quorum, or a cut link.

  - name: a budget that stays spent, but not one that a fault dips into
    interval: 1m
    input_series:
      - series: tikv_sidecar_budget_available_ratio{job="tikv-sidecar", instance="a", budget="follower_reads"}
        values: 0.01x12
      - series: tikv_sidecar_budget_available_ratio{job="tikv-sidecar", instance="a", budget="pd_lookups"}
        values: 0x3 1x8
    alert_rule_test:
      - alertname: TikvSidecarBudgetSpent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, budget: follower_reads}
            exp_annotations:
              summary: 1 of the sidecars have spent their budget of follower_reads.
              action: Requests beyond it wait or get the ill store's answer. Find that store with tikv-sidecar status, and evict its leaders.

  - name: certificates with 3 days, an hour and a year left, and one that is renewed
    interval: 1m
    input_series:
      - series: tikv_sidecar_certificate_expiry_timestamp_seconds{job="tikv-sidecar", instance="a", certificate="cert"}
        values: 259800x20
      - series: tikv_sidecar_certificate_expiry_timestamp_seconds{job="tikv-sidecar", instance="b", certificate="cert"}
        values: 345600x20
      - series: tikv_sidecar_certificate_expiry_timestamp_seconds{job="tikv-sidecar", instance="a", certificate="ca"}
        values: 31536000x20
      - series: tikv_sidecar_certificate_expiry_timestamp_seconds{job="tikv-sidecar", instance="a", certificate="listen-cert"}
        values: 3600x14 31536000x5
    alert_rule_test:
      - alertname: TikvSidecarCertificateExpiring
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, certificate: cert}
            exp_annotations:
              summary: A sidecar's cert expires in 3d 0h 0m 0s.
              action: Replace the files. The sidecar loads them without a restart.
      - alertname: TikvSidecarCertificateLastDay
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar, instance: a, certificate: listen-cert}
            exp_annotations:
              summary: The listen-cert of the sidecar at a has expired, or will within a day.
              action: Replace the files now, as every new connection needs them. The sidecar loads them without a restart.
      - {alertname: TikvSidecarCertificateLastDay, eval_time: 16m, exp_alerts: []}

  - name: failing handshakes, but not port checks or a single failure
    interval: 1m
    input_series:
      - series: tikv_sidecar_tls_handshake_failures_total{job="tikv-sidecar", instance="a", side="upstream"}
        values: 0+1x40
      - series: tikv_sidecar_tls_handshake_failures_total{job="tikv-sidecar", instance="b", side="upstream"}
        values: 0 1x39
      - series: tikv_sidecar_tls_handshake_failures_total{job="tikv-sidecar", instance="a", side="client"}
        values: 0+6x20 180+60x19
    alert_rule_test:
      - alertname: TikvSidecarHandshakesFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, side: upstream}
            exp_annotations:
              summary: TLS handshakes keep failing on the upstream side of 1 of the sidecars.
              action: The log has the cause. Run tikv-sidecar doctor, and compare the CA and cert-allowed-cn at both ends.
      - alertname: TikvSidecarHandshakesFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, side: upstream}
            exp_annotations:
              summary: TLS handshakes keep failing on the upstream side of 1 of the sidecars.
              action: The log has the cause. Run tikv-sidecar doctor, and compare the CA and cert-allowed-cn at both ends.
          - exp_labels: {severity: warning, job: tikv-sidecar, side: client}
            exp_annotations:
              summary: TLS handshakes keep failing on the client side of 1 of the sidecars.
              action: The log has the cause. Run tikv-sidecar doctor, and compare the CA and cert-allowed-cn at both ends.
