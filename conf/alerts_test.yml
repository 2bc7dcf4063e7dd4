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
              action: Its clients have no other way to the cluster. Start it. If it will not start, run `sudo -u tikv-sidecar tikv-sidecar doctor` there.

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
              action: It runs on the old ones, but a restart may fail. Run `sudo tikv-sidecar reload` there, and mend what it names.

  - name: a host left in another mode, but not one that soon follows; a tie goes to enforce
    interval: 1m
    input_series:
      - series: tikv_sidecar_mode{job="tikv-sidecar", instance="a", mode="enforce"}
        values: 1x40
      - series: tikv_sidecar_mode{job="tikv-sidecar", instance="a", mode="observe"}
        values: 0x40
      - series: tikv_sidecar_mode{job="tikv-sidecar", instance="b", mode="observe"}
        values: 1x40
      - series: tikv_sidecar_mode{job="tikv-sidecar", instance="c", mode="passthrough"}
        values: 1x10 0x29
    alert_rule_test:
      - {alertname: TikvSidecarModeDiffers, eval_time: 29m, exp_alerts: []}
      - alertname: TikvSidecarModeDiffers
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, mode: observe, usual_mode: enforce}
            exp_annotations:
              summary: 1 of the sidecars stay in observe mode, while the job is in enforce.
              description: It is b.
              action: There, `tikv-sidecar settings` says what set the mode, and `sudo tikv-sidecar mode enforce` switches it.

  - name: a job that is all in observe mode
    interval: 1m
    input_series:
      - series: tikv_sidecar_mode{job="tikv-sidecar", instance="a", mode="observe"}
        values: 1x40
      - series: tikv_sidecar_mode{job="tikv-sidecar", instance="b", mode="observe"}
        values: 1x40
      - series: tikv_sidecar_mode{job="tikv-sidecar", instance="b", mode="enforce"}
        values: 0x40
    alert_rule_test:
      - {alertname: TikvSidecarModeDiffers, eval_time: 40m, exp_alerts: []}

  - name: one alert for a PD outage, and none for an election
    interval: 1m
    input_series:
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="a"}
        values: 1 0 1 0x4
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="b"}
        values: 1 0 1 0x4
      - series: tikv_sidecar_pd_trouble{job="tikv-sidecar", instance="a", cause="unreachable"}
        values: 0 1 0 1x4
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="c"}
        values: 1x7
    alert_rule_test:
      - {alertname: TikvSidecarPDUnreachable, eval_time: 3m, exp_alerts: []}
      - alertname: TikvSidecarPDUnreachable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar, symptom: unreachable}
            exp_annotations:
              summary: No PD member answers.
              description: 2 of 3 hosts see it, such as a. The cause is unreachable.
              action: If all hosts see it, look at PD and its leader. Otherwise run `sudo -u tikv-sidecar tikv-sidecar doctor` on the one that is named.

  - name: a PD that answers but gives no timestamps raises that alert alone
    interval: 1m
    input_series:
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="a"}
        values: 1x10
      - series: tikv_sidecar_pd_trouble{job="tikv-sidecar", instance="a", cause="no_timestamps"}
        values: 0 1x9
      - series: tikv_sidecar_pd_requests_total{job="tikv-sidecar", instance="a", kind="timestamp"}
        values: 0+60x10
      - series: tikv_sidecar_pd_affected_requests_total{job="tikv-sidecar", instance="a", kind="timestamp", outcome="failed"}
        values: 0+60x10
    alert_rule_test:
      - alertname: TikvSidecarPDNoTimestamps
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar, symptom: no_timestamps}
            exp_annotations:
              summary: PD answers but gives no timestamps, so no transaction can begin.
              description: a sees it, and no other host can tell. The cause is no_timestamps.
              action: If all hosts see it, look at PD and its leader. Otherwise run `sudo -u tikv-sidecar tikv-sidecar doctor` on the one that is named.
      - {alertname: TikvSidecarPDRequestsFailing, eval_time: 8m, exp_alerts: []}
      - {alertname: TikvSidecarClientsInterrupted, eval_time: 8m, exp_alerts: []}

  - name: PD fails some calls, and then keeps them waiting
    interval: 1m
    input_series:
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="a"}
        values: 1x20
      - series: tikv_sidecar_pd_reachable{job="tikv-sidecar", instance="b"}
        values: 1x20
      - series: tikv_sidecar_pd_trouble{job="tikv-sidecar", instance="b", cause="failing"}
        values: 1x6 0x13
      - series: tikv_sidecar_pd_trouble{job="tikv-sidecar", instance="b", cause="unanswered"}
        values: 0x6 1x13
      - series: tikv_sidecar_pd_requests_total{job="tikv-sidecar", instance="b", kind="call"}
        values: 0+600x20
      - series: tikv_sidecar_pd_affected_requests_total{job="tikv-sidecar", instance="b", kind="call", outcome="failed"}
        values: 0+60x6 360x13
      - series: tikv_sidecar_pd_overdue_requests{job="tikv-sidecar", instance="b", kind="call"}
        values: 0x6 3x13
    alert_rule_test:
      - alertname: TikvSidecarPDRequestsFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar, symptom: failing}
            exp_annotations:
              summary: Over 1% of a host's requests to PD fail or are given up.
              description: Only b sees it, of 2 hosts. The cause is failing.
              action: If all hosts see it, look at PD and its leader. Otherwise run `sudo -u tikv-sidecar tikv-sidecar doctor` on the one that is named.
      - alertname: TikvSidecarPDRequestsWaiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar, symptom: waiting}
            exp_annotations:
              summary: Requests keep waiting over a second for PD.
              description: Only b sees it, of 2 hosts. The cause is unanswered.
              action: If all hosts see it, look at PD and its leader. Otherwise run `sudo -u tikv-sidecar tikv-sidecar doctor` on the one that is named.

  - name: one alert for a half-dead store, and none for one that an operator avoids; a host that judges nothing is no witness
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="1", state="half-dead"}
        values: 0 1x5
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="b", store="1", state="half-dead"}
        values: 0 1x5
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="c", store="1", state="not-judged"}
        values: 1x6
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="1", cause="half_dead"}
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
          - exp_labels: {severity: warning, job: tikv-sidecar, symptom: half_dead, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Store 1 (tikv-1:20160) answers but serves no reads.
              description: All 2 hosts see it, such as a. The cause is half_dead.
              action: PD may still call it healthy. Evict its leaders, look at its disk and read pool, and restart it.

  - name: sidecars of a release that tells neither address nor cause
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="1", state="half-dead"}
        values: 1x5
    alert_rule_test:
      - alertname: TikvSidecarStoreHalfDead
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, symptom: half_dead, store: "1"}
            exp_annotations:
              summary: Store 1 () answers but serves no reads.
              description: a sees it, and no other host can tell.
              action: PD may still call it healthy. Evict its leaders, look at its disk and read pool, and restart it.

  - name: a dead store, but not a rolling restart or a cut link
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="4", address="tikv-4:20160"}
        values: 1x40
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="1", state="down"}
        values: 1x12
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="1", cause="down"}
        values: 1x12
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="2", state="down"}
        values: 1x4 0x7
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="3", state="down"}
        values: 0x7 1x4
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="a", store="4", state="down"}
        values: 1x12
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="4", cause="cut_link"}
        values: 1x12
      - series: tikv_sidecar_store_state{job="tikv-sidecar", instance="b", store="4", state="healthy"}
        values: 1x12
    alert_rule_test:
      - alertname: TikvSidecarStoreDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, symptom: down, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Store 1 (tikv-1:20160) is down.
              description: a sees it, and no other host can tell. The cause is down.
              action: If all hosts see it, start the store. Otherwise run `sudo -u tikv-sidecar tikv-sidecar doctor` on the one that is named.
      - alertname: TikvSidecarStoreLinkBad
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, symptom: bad_link, store: "4", address: "tikv-4:20160"}
            exp_annotations:
              summary: The link to store 4 (tikv-4:20160) is cut, slow or lossy, though other stores reach it.
              description: Only a sees it, of 2 hosts. The cause is cut_link.
              action: Look at the network between them. On the host that is named, `tikv-sidecar status` shows whether a neighbour carries the requests.

  - name: a slow store, but not one that each host finds slow in turn
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="1", cause="slow_writes"}
        values: 0x5 1x10
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="2", cause="slow_reads"}
        values: 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="b", store="2", cause="slow_reads"}
        values: 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="c", store="2", cause="slow_reads"}
        values: 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1
    alert_rule_test:
      - alertname: TikvSidecarStoreSlow
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, symptom: slow, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Store 1 (tikv-1:20160) is far slower than the others.
              description: a sees it, and no other host can tell. The cause is slow_writes.
              action: Look at its read pool for slow reads, and its disk for slow writes. Evict its leaders until it is mended.

  - name: a throttling store pages nobody
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="1", cause="throttled"}
        values: 1x10
      - series: tikv_sidecar_requests_total{job="tikv-sidecar", instance="a", store="1", kind="write"}
        values: 0+600x10
      - series: tikv_sidecar_affected_requests_total{job="tikv-sidecar", instance="a", store="1", kind="write", outcome="busy"}
        values: 0+600x10
    alert_rule_test:
      - alertname: TikvSidecarStoreThrottling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: info, job: tikv-sidecar, symptom: throttled, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Store 1 (tikv-1:20160) refuses requests as busy.
              description: a sees it, and no other host can tell. The cause is throttled.
              action: That is TiKV's own flow control. If it lasts, look at its compaction and its quotas, or spread the load.
    promql_expr_test:
      - {expr: 'ALERTS{severity!="info"}', eval_time: 10m, exp_samples: []}

  - name: a store that keeps falling ill, but not one fault that many sidecars see, or mere doubts
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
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
          - exp_labels: {severity: warning, job: tikv-sidecar, symptom: flapping, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Store 1 (tikv-1:20160) has fallen ill over five times in 30 minutes.
              description: a sees it, and no other host can tell.
              action: Run `tikv-sidecar incidents --store 1 --since 30m` on the host that is named. Evict its leaders until it is mended.

  - name: lasting failures, but not a burst, steering or an idle client's one failure a minute
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
      - series: tikv_sidecar_requests_total{job="tikv-sidecar", instance="a", store="1", kind="read"}
        values: 0+6000x20
      - series: tikv_sidecar_affected_requests_total{job="tikv-sidecar", instance="a", store="1", kind="read", outcome="failed"}
        values: 0 3000x9 3300+300x9
      - series: tikv_sidecar_affected_requests_total{job="tikv-sidecar", instance="a", store="1", kind="read", outcome="follower"}
        values: 0+3000x20
      - series: tikv_sidecar_overdue_requests{job="tikv-sidecar", instance="a", store="1", kind="read"}
        values: 0x9 5x10
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="1", cause="failing"}
        values: 0x9 1x10
      - series: tikv_sidecar_requests_total{job="tikv-sidecar", instance="b", store="2", kind="read"}
        values: 0+1x20
      - series: tikv_sidecar_affected_requests_total{job="tikv-sidecar", instance="b", store="2", kind="read", outcome="failed"}
        values: 0+1x20
    alert_rule_test:
      - {alertname: TikvSidecarRequestsFailing, eval_time: 4m, exp_alerts: []}
      - alertname: TikvSidecarRequestsFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar, symptom: failing, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Over 1% of a host's requests to store 1 (tikv-1:20160) fail or are given up.
              description: a sees it, and no other host can tell. The cause is failing.
              action: Run `tikv-sidecar explain --store 1` on the host that is named. Look for regions without a quorum, or a cut link.
      - {alertname: TikvSidecarRequestsWaiting, eval_time: 18m, exp_alerts: []}

  - name: writes that hang, but not a late request on each host in turn
    interval: 15s
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
      - series: tikv_sidecar_overdue_requests{job="tikv-sidecar", instance="a", store="1", kind="write"}
        values: 0 64x39
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="1", cause="unanswered"}
        values: 0 1x39
      - series: tikv_sidecar_overdue_requests{job="tikv-sidecar", instance="a", store="2", kind="read"}
        values: 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0
      - series: tikv_sidecar_overdue_requests{job="tikv-sidecar", instance="b", store="2", kind="read"}
        values: 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1
    alert_rule_test:
      - alertname: TikvSidecarRequestsWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: tikv-sidecar, symptom: waiting, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Requests keep waiting over a second for store 1 (tikv-1:20160).
              description: a sees it, and no other host can tell. The cause is unanswered.
              action: Run `tikv-sidecar incidents --store 1` on the host that is named. If all hosts see it, evict its leaders and look at its disk.
      - {alertname: TikvSidecarClientsInterrupted, eval_time: 6m, exp_alerts: []}

  - name: an election that one scrape sees, but not the restart of an evicted store
    interval: 15s
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
      - series: tikv_sidecar_store_state_changes_total{job="tikv-sidecar", instance="a", store="1", state="down"}
        values: 0x5 1x30
      - series: tikv_sidecar_overdue_requests{job="tikv-sidecar", instance="a", store="1", kind="read"}
        values: 0x5 64 0x29
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="1", cause="down"}
        values: 0x5 1 0x29
      - series: tikv_sidecar_store_state_changes_total{job="tikv-sidecar", instance="a", store="2", state="down"}
        values: 0x5 1x30
      - series: tikv_sidecar_overdue_requests{job="tikv-sidecar", instance="a", store="2", kind="read"}
        values: 0x36
    alert_rule_test:
      - alertname: TikvSidecarClientsInterrupted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, symptom: interrupted, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Store 1 (tikv-1:20160) has just fallen ill, and requests waited over a second or failed.
              description: a sees it, and no other host can tell. The cause is down.
              action: It may be over. On the host that is named, `tikv-sidecar incidents --since 1h` says how long it lasted and what clients suffered.
      - {alertname: TikvSidecarClientsInterrupted, eval_time: 5m, exp_alerts: []}

  - name: writes that flow control delays are throttled, not slow
    interval: 1m
    input_series:
      - series: tikv_sidecar_store_info{job="tikv-sidecar", instance="a", store="1", address="tikv-1:20160"}
        values: 1x40
      - series: tikv_sidecar_store_trouble{job="tikv-sidecar", instance="a", store="1", cause="slow_writes"}
        values: 1x10
      - series: tikv_sidecar_requests_total{job="tikv-sidecar", instance="a", store="1", kind="write"}
        values: 0+600x10
      - series: tikv_sidecar_affected_requests_total{job="tikv-sidecar", instance="a", store="1", kind="write", outcome="busy"}
        values: 0+60x10
    alert_rule_test:
      - alertname: TikvSidecarStoreThrottling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: info, job: tikv-sidecar, symptom: throttled, store: "1", address: "tikv-1:20160"}
            exp_annotations:
              summary: Store 1 (tikv-1:20160) refuses requests as busy.
              description: a sees it, and no other host can tell. The cause is slow_writes.
              action: That is TiKV's own flow control. If it lasts, look at its compaction and its quotas, or spread the load.
      - {alertname: TikvSidecarStoreSlow, eval_time: 10m, exp_alerts: []}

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
              action: Requests beyond it wait or get the ill store's answer. Find that store with `tikv-sidecar status`, and evict its leaders.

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
              action: The log has the cause. Run `sudo -u tikv-sidecar tikv-sidecar doctor`, and compare the CA and cert-allowed-cn at both ends.
      - alertname: TikvSidecarHandshakesFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: tikv-sidecar, side: upstream}
            exp_annotations:
              summary: TLS handshakes keep failing on the upstream side of 1 of the sidecars.
              action: The log has the cause. Run `sudo -u tikv-sidecar tikv-sidecar doctor`, and compare the CA and cert-allowed-cn at both ends.
          - exp_labels: {severity: warning, job: tikv-sidecar, side: client}
            exp_annotations:
              summary: TLS handshakes keep failing on the client side of 1 of the sidecars.
              action: The log has the cause. Run `sudo -u tikv-sidecar tikv-sidecar doctor`, and compare the CA and cert-allowed-cn at both ends.
