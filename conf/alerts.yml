# Prometheus alerting rules for tikv-sidecar. Scrape each cluster's sidecars as one job whose name
# starts with "tikv-sidecar", every 30 s or more often. Severity "info" should page nobody.
#
# A store or PD is judged host by host, since an average would hide one host among many. The hosts
# are then counted, so that a thousand raise one alert, whose description says which of them see it.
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
          action: Its clients have no other way to the cluster. Start it. If it will not start, run `sudo -u tikv-sidecar tikv-sidecar doctor` there.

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
          action: It runs on the old ones, but a restart may fail. Run `sudo tikv-sidecar reload` there, and mend what it names.

      - record: mode:tikv_sidecar_hosts
        expr: count by (job, mode) (tikv_sidecar_mode == 1)

      # In a tie, the mode that does more is the usual one.
      - alert: TikvSidecarModeDiffers
        expr: |
          mode:tikv_sidecar_hosts * on (job) group_left (usual_mode) group by (job, usual_mode) (
            label_replace(
              topk by (job) (1,
                mode:tikv_sidecar_hosts{mode="enforce"} + 0.2
                or mode:tikv_sidecar_hosts{mode="observe"} + 0.1
                or mode:tikv_sidecar_hosts
              ), "usual_mode", "$1", "mode", "(.+)")
          )
          unless on (job, mode, usual_mode) label_replace(mode:tikv_sidecar_hosts, "usual_mode", "$1", "mode", "(.+)")
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} of the sidecars stay in {{ $labels.mode }} mode, while the job is in {{ $labels.usual_mode }}.'
          description: >-
            {{ if eq $value 1.0 }}It is{{ else }}One is{{ end }}
            {{ printf "tikv_sidecar_mode{job=%q,mode=%q} == 1" $labels.job $labels.mode | query | sortByLabel "instance" | first | label "instance" }}.
          action: There, `tikv-sidecar settings` says what set the mode, and `sudo tikv-sidecar mode {{ $labels.usual_mode }}` switches it.

  # Each rule uses those above it, so they must stay in one group. A series without a store is PD's.
  - name: tikv-sidecar-cluster
    rules:
      - record: instance:tikv_sidecar_requests:increase2m
        expr: |
          sum by (job, instance, store) (
            increase(tikv_sidecar_requests_total[2m]) or increase(tikv_sidecar_pd_requests_total[2m])
          )

      - record: instance:tikv_sidecar_lost_requests:increase2m
        expr: |
          sum by (job, instance, store) (
            increase(tikv_sidecar_affected_requests_total{outcome=~"failed|abandoned"}[2m])
            or increase(tikv_sidecar_pd_affected_requests_total{outcome=~"failed|abandoned"}[2m])
          ) > 0

      - record: instance:tikv_sidecar_delayed_requests:increase2m
        expr: |
          sum by (job, instance, store) (
            increase(tikv_sidecar_affected_requests_total{outcome="delayed"}[2m])
            or increase(tikv_sidecar_pd_affected_requests_total{outcome="delayed"}[2m])
          ) > 0

      # Flow control delays writes as well as refusing them, which is not a slow disk.
      - record: instance:tikv_sidecar_throttled_writes:ratio5m
        expr: |
          sum by (job, instance, store) (
            increase(tikv_sidecar_affected_requests_total{kind="write", outcome="busy"}[5m])
            / ignoring (outcome) increase(tikv_sidecar_requests_total{kind="write"}[5m])
          ) > 0.01

      # A symptom has a series for each host that sees it. Its value means nothing.
      # A store that is pinned as avoided is one that an operator already knows of.
      - record: instance:tikv_sidecar_symptom
        labels: {symptom: half_dead}
        expr: |
          group by (job, instance, store) (tikv_sidecar_store_state{state="half-dead"} == 1)
          unless on (job, instance, store) tikv_sidecar_store_pinned{as="avoided"}

      - record: instance:tikv_sidecar_symptom
        labels: {symptom: down}
        expr: |
          group by (job, instance, store) (tikv_sidecar_store_state{state="down"} == 1)
          unless on (job, instance, store) tikv_sidecar_store_trouble{cause="cut_link"} == 1

      # These come and go, and among many hosts one always has them. So each must have them most of the time.
      - record: instance:tikv_sidecar_symptom
        labels: {symptom: slow}
        expr: |
          sum by (job, instance, store) (
            avg_over_time(tikv_sidecar_store_trouble{cause="slow_reads"}[5m])
            or avg_over_time(tikv_sidecar_store_trouble{cause="slow_writes"}[5m])
              unless on (job, instance, store) instance:tikv_sidecar_throttled_writes:ratio5m
          ) > 0.5

      - record: instance:tikv_sidecar_symptom
        labels: {symptom: bad_link}
        expr: sum by (job, instance, store) (avg_over_time(tikv_sidecar_store_trouble{cause=~"bad_link|cut_link"}[5m])) > 0.5

      - record: instance:tikv_sidecar_symptom
        labels: {symptom: throttled}
        expr: |
          sum by (job, instance, store) (
            avg_over_time(tikv_sidecar_store_trouble{cause="throttled"}[5m])
            or avg_over_time(tikv_sidecar_store_trouble{cause="slow_writes"}[5m])
              and on (job, instance, store) instance:tikv_sidecar_throttled_writes:ratio5m
          ) > 0.5

      - record: instance:tikv_sidecar_symptom
        labels: {symptom: flapping}
        expr: sum by (job, instance, store) (increase(tikv_sidecar_store_state_changes_total{state=~"half-dead|down"}[30m])) > 5

      - record: instance:tikv_sidecar_symptom
        labels: {symptom: unreachable}
        expr: group by (job, instance) (tikv_sidecar_pd_reachable == 0)

      - record: instance:tikv_sidecar_symptom
        labels: {symptom: no_timestamps}
        expr: sum by (job, instance) (avg_over_time(tikv_sidecar_pd_trouble{cause="no_timestamps"}[1m])) > 0.5

      # On an idle host a single request is over 1%.
      - record: instance:tikv_sidecar_symptom
        labels: {symptom: failing}
        expr: (instance:tikv_sidecar_lost_requests:increase2m > 2) / instance:tikv_sidecar_requests:increase2m > 0.01

      # Callers that are stuck send no more, so a share alone would not show them.
      - record: instance:tikv_sidecar_symptom
        labels: {symptom: waiting}
        expr: |
          sum by (job, instance, store) (
            min_over_time(tikv_sidecar_overdue_requests[1m]) or min_over_time(tikv_sidecar_pd_overdue_requests[1m])
          ) > 0
          or (instance:tikv_sidecar_delayed_requests:increase2m > 2) / instance:tikv_sidecar_requests:increase2m > 0.01

      # An election is over before any other alert's wait. It takes both an illness and its victims, so that
      # neither the restart of an evicted store nor a stray late request counts.
      - record: instance:tikv_sidecar_symptom
        labels: {symptom: interrupted}
        expr: |
          (
            sum by (job, instance, store) (
              max_over_time(tikv_sidecar_overdue_requests[2m]) or max_over_time(tikv_sidecar_pd_overdue_requests[2m])
            ) > 0
            or sum by (job, instance, store) (increase(tikv_sidecar_long_waits_total[2m])) > 0
            or instance:tikv_sidecar_delayed_requests:increase2m
            or instance:tikv_sidecar_lost_requests:increase2m > 2
          ) and on (job, instance, store) (
            increase(tikv_sidecar_store_state_changes_total{state=~"half-dead|down"}[2m]) > 0
            or max_over_time(tikv_sidecar_store_trouble{cause=~"slow_reads|slow_writes|bad_link|cut_link"}[2m]) > 0
              unless on (job, instance, store) instance:tikv_sidecar_throttled_writes:ratio5m
            or max_over_time(tikv_sidecar_pd_trouble{cause=~"no_timestamps|unreachable"}[2m]) > 0
          )

      # A host that has not judged a store is no witness that it is well.
      - record: job:tikv_sidecar_witnesses
        expr: |
          count by (job, store) (
            group by (job, instance, store) (
              tikv_sidecar_store_state{state!="not-judged"} == 1 or tikv_sidecar_pd_reachable or instance:tikv_sidecar_symptom
            )
          )

      # Hosts disagree on the address while a store moves, and an earlier release tells none.
      - record: job:tikv_sidecar_symptom:hosts
        expr: |
          count by (job, store, symptom) (instance:tikv_sidecar_symptom)
          * on (job, store) group_left (address) (
            group by (job, store, address) (topk by (job, store) (1, count by (job, store, address) (tikv_sidecar_store_info)))
            or on (job, store) group by (job, store) (instance:tikv_sidecar_symptom)
          )

      # The hosts and the cause are no labels, since a change of label would begin the wait anew.
      - alert: TikvSidecarStoreHalfDead
        expr: job:tikv_sidecar_symptom:hosts{symptom="half_dead"}
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Store {{ $labels.store }} ({{ $labels.address }}) answers but serves no reads.
          description: &who_and_why |-
            {{ $subject := printf "job=%q,store=%q" $labels.job $labels.store -}}
            {{ $hosts := printf "instance:tikv_sidecar_symptom{%s,symptom=%q}" $subject $labels.symptom -}}
            {{ $one := query $hosts | sortByLabel "instance" | first | label "instance" -}}
            {{ $all := printf "job:tikv_sidecar_witnesses{%s}" $subject | query | first | value -}}
            {{ if eq $all 1.0 }}{{ $one }} sees it, and no other host can tell.
            {{- else if eq $value $all }}All {{ $all }} hosts see it, such as {{ $one }}.
            {{- else if eq $value 1.0 }}Only {{ $one }} sees it, of {{ $all }} hosts.
            {{- else }}{{ $value }} of {{ $all }} hosts see it, such as {{ $one }}.{{ end -}}
            {{ $now := printf "{__name__=~'tikv_sidecar_(store|pd)_trouble',%s}" $subject -}}
            {{ $commonest := "topk(1, sum by (cause) (%s and on (instance) %s) > 0)" -}}
            {{ $causes := or (printf $commonest $now $hosts | query) (printf $commonest (printf "sum_over_time(%s[5m])" $now) $hosts | query) -}}
            {{ with $causes }} The cause is {{ first . | label "cause" }}.{{ end }}
          action: PD may still call it healthy. Evict its leaders, look at its disk and read pool, and restart it.

      # A rolling restart has each store back sooner.
      - alert: TikvSidecarStoreDown
        expr: job:tikv_sidecar_symptom:hosts{symptom="down"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Store {{ $labels.store }} ({{ $labels.address }}) is down.
          description: *who_and_why
          action: If all hosts see it, start the store. Otherwise run `sudo -u tikv-sidecar tikv-sidecar doctor` on the one that is named.

      - alert: TikvSidecarStoreSlow
        expr: job:tikv_sidecar_symptom:hosts{symptom="slow"}
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Store {{ $labels.store }} ({{ $labels.address }}) is far slower than the others.
          description: *who_and_why
          action: Look at its read pool for slow reads, and its disk for slow writes. Evict its leaders until it is mended.

      - alert: TikvSidecarStoreLinkBad
        expr: job:tikv_sidecar_symptom:hosts{symptom="bad_link"}
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The link to store {{ $labels.store }} ({{ $labels.address }}) is cut, slow or lossy, though other stores reach it.
          description: *who_and_why
          action: Look at the network between them. On the host that is named, `tikv-sidecar status` shows whether a neighbour carries the requests.

      - alert: TikvSidecarStoreFlapping
        expr: job:tikv_sidecar_symptom:hosts{symptom="flapping"}
        labels:
          severity: warning
        annotations:
          summary: Store {{ $labels.store }} ({{ $labels.address }}) has fallen ill over five times in 30 minutes.
          description: *who_and_why
          action: Run `tikv-sidecar incidents --store {{ $labels.store }} --since 30m` on the host that is named. Evict its leaders until it is mended.

      - alert: TikvSidecarStoreThrottling
        expr: job:tikv_sidecar_symptom:hosts{symptom="throttled"}
        for: 2m
        labels:
          severity: info
        annotations:
          summary: Store {{ $labels.store }} ({{ $labels.address }}) refuses requests as busy.
          description: *who_and_why
          action: That is TiKV's own flow control. If it lasts, look at its compaction and its quotas, or spread the load.

      # The window is shorter than the wait, so the burst at a store's death fires neither of the next two.
      - alert: TikvSidecarRequestsFailing
        expr: job:tikv_sidecar_symptom:hosts{symptom="failing", store!=""}
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Over 1% of a host's requests to store {{ $labels.store }} ({{ $labels.address }}) fail or are given up.
          description: *who_and_why
          action: Run `tikv-sidecar explain --store {{ $labels.store }}` on the host that is named. Look for regions without a quorum, or a cut link.

      - alert: TikvSidecarRequestsWaiting
        expr: |
          job:tikv_sidecar_symptom:hosts{symptom="waiting", store!=""}
          unless on (job, store) ALERTS{alertname="TikvSidecarRequestsFailing", alertstate="firing"}
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Requests keep waiting over a second for store {{ $labels.store }} ({{ $labels.address }}).
          description: *who_and_why
          action: Run `tikv-sidecar incidents --store {{ $labels.store }}` on the host that is named. If all hosts see it, evict its leaders and look at its disk.

      - alert: TikvSidecarPDUnreachable
        expr: job:tikv_sidecar_symptom:hosts{symptom="unreachable"}
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No PD member answers.
          description: *who_and_why
          action: &look_at_pd If all hosts see it, look at PD and its leader. Otherwise run `sudo -u tikv-sidecar tikv-sidecar doctor` on the one that is named.

      - alert: TikvSidecarPDNoTimestamps
        expr: job:tikv_sidecar_symptom:hosts{symptom="no_timestamps"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: PD answers but gives no timestamps, so no transaction can begin.
          description: *who_and_why
          action: *look_at_pd

      - alert: TikvSidecarPDRequestsFailing
        expr: |
          job:tikv_sidecar_symptom:hosts{symptom="failing", store=""}
          unless on (job) ALERTS{alertname=~"TikvSidecarPD(Unreachable|NoTimestamps)", alertstate="firing"}
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Over 1% of a host's requests to PD fail or are given up.
          description: *who_and_why
          action: *look_at_pd

      - alert: TikvSidecarPDRequestsWaiting
        expr: |
          job:tikv_sidecar_symptom:hosts{symptom="waiting", store=""}
          unless on (job) ALERTS{alertname=~"TikvSidecarPD(Unreachable|NoTimestamps|RequestsFailing)", alertstate="firing"}
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Requests keep waiting over a second for PD.
          description: *who_and_why
          action: *look_at_pd

      # It gives way to any other alert of the same store or PD, also for a while after that one has ended.
      - alert: TikvSidecarClientsInterrupted
        expr: |
          job:tikv_sidecar_symptom:hosts{symptom="interrupted"}
          unless on (job, store) max_over_time(ALERTS{symptom=~".+", symptom!="interrupted", severity!="info", alertstate="firing"}[5m])
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with $labels.store }}Store {{ . }} ({{ $labels.address }}){{ else }}PD{{ end }}
            has just fallen ill, and requests waited over a second or failed.
          description: *who_and_why
          action: It may be over. On the host that is named, `tikv-sidecar incidents --since 1h` says how long it lasted and what clients suffered.

      - alert: TikvSidecarBudgetSpent
        expr: count by (job, budget) (avg_over_time(tikv_sidecar_budget_available_ratio[2m]) < 0.1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} of the sidecars have spent their budget of {{ $labels.budget }}.'
          action: Requests beyond it wait or get the ill store's answer. Find that store with `tikv-sidecar status`, and evict its leaders.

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
          action: The log has the cause. Run `sudo -u tikv-sidecar tikv-sidecar doctor`, and compare the CA and cert-allowed-cn at both ends.
