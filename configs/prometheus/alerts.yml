# Alert rules for smd. Route severity=critical to the pager: a service is down or
# unsafe. A warning says that the cluster serves, but with less to spare.
#
# Every node reports the whole cluster, so each rule folds them into one alert.
# Test with: promtool test rules alerts_test.yml
groups:
  - name: smd
    rules:
      # The alarms that nodes with quorum see. A node that is cut off repeats old news.
      - record: cluster:smd_alarm:max
        expr: max by (cluster, kind, subject, severity) (smd_alarm and on (cluster, node) smd_quorum == 1)

      - alert: SmdNoActive
        expr: |
          max by (cluster, domain) (smd_domain_has_active and on (cluster, node) smd_quorum == 1) == 0
          unless on (cluster, domain)
          label_replace(cluster:smd_alarm:max{kind="takeover-blocked"}, "domain", "$1", "subject", "(.*)")
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node is active for domain {{ $labels.domain }} of {{ $labels.cluster }}"
          runbook: docs/runbook.md#smdnoactive

      # Nodes are scraped at different instants, so a swact can look like this for one scrape.
      - alert: SmdTwoActives
        expr: sum by (cluster, domain) (max by (cluster, domain, node) (smd_domain_active)) > 1
        for: 90s
        labels: {severity: critical}
        annotations:
          summary: "More than one node is active for domain {{ $labels.domain }} of {{ $labels.cluster }}"
          runbook: docs/runbook.md#smdtwoactives

      - alert: SmdTakeoverBlocked
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="takeover-blocked"})
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The takeover of domain {{ $labels.subject }} of {{ $labels.cluster }} waits for an operator"
          runbook: docs/runbook.md#smdtakeoverblocked

      - alert: SmdNoCurrentCopy
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="no-current-copy"})
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No copy of {{ $labels.subject }} in {{ $labels.cluster }} can be promoted without a loss of data"
          runbook: docs/runbook.md#smdnocurrentcopy

      # The alarm itself comes after 5 s, so a quick restart or swact never gets here.
      - alert: SmdServiceDown
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="service-down", severity="critical"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subject }} is down in {{ $labels.cluster }}; run: smd why {{ $labels.subject }}"
          runbook: docs/runbook.md#smdservicedown

      - alert: SmdServiceDown
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="service-down", severity!="critical"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} is down in {{ $labels.cluster }}; run: smd why {{ $labels.subject }}"
          runbook: docs/runbook.md#smdservicedown

      - alert: SmdCrashLoop
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="crash-loop", severity="critical"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subject }} keeps failing in {{ $labels.cluster }}; run: smd why {{ $labels.subject }}"
          runbook: docs/runbook.md#smdcrashloop

      - alert: SmdCrashLoop
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="crash-loop", severity!="critical"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} keeps failing in {{ $labels.cluster }}; run: smd why {{ $labels.subject }}"
          runbook: docs/runbook.md#smdcrashloop

      - alert: SmdQuorumLost
        expr: max by (cluster) (smd_quorum) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.cluster }} has quorum"
          runbook: docs/runbook.md#smdquorumlost

      - alert: SmdAllDown
        expr: max by (job) (up{job=~"smd.*"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No smd of job {{ $labels.job }} answers"
          runbook: docs/runbook.md#smdalldown

      - alert: SmdDown
        expr: up{job=~"smd.*"} == 0 and on (job) max by (job) (up) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "smd on {{ $labels.instance }} does not answer"
          runbook: docs/runbook.md#smddown

      - alert: SmdSwactBudgetSpent
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="swact-budget-spent"})
        labels: {severity: warning}
        annotations:
          summary: "Domain {{ $labels.subject }} of {{ $labels.cluster }} has spent its swact budget"
          runbook: docs/runbook.md#smdswactbudgetspent

      - alert: SmdNoReadyStandby
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="no-standby"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No controller could take over domain {{ $labels.subject }} of {{ $labels.cluster }}"
          runbook: docs/runbook.md#smdnoreadystandby

      - alert: SmdCopyStale
        expr: min by (cluster, service, member) (smd_replica_current and on (cluster, node) smd_quorum == 1) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The copy of {{ $labels.service }} on {{ $labels.member }} in {{ $labels.cluster }} is stale"
          runbook: docs/runbook.md#smdcopystale

      - alert: SmdCopyLagging
        expr: max by (cluster, service, member) (smd_replica_lag_seconds and on (cluster, node) smd_quorum == 1) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The copy of {{ $labels.service }} on {{ $labels.member }} in {{ $labels.cluster }} is lagging"
          runbook: docs/runbook.md#smdcopylagging

      # One or two voters never had a failure to spare.
      - alert: SmdQuorumAtRisk
        expr: |
          max by (cluster) (
            (smd_store_voters_online - floor(smd_store_voters / 2) - 1)
            and on (cluster, node) smd_store_voters > 2
            and on (cluster, node) smd_quorum == 1
          ) < 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One more failure would cost {{ $labels.cluster }} its quorum"
          runbook: docs/runbook.md#smdquorumatrisk

      # Several in one window, since an election alone can make one renewal late.
      - alert: SmdLeaseMarginThin
        expr: max by (cluster) (increase(smd_lease_margin_ratio_bucket{le="0.5"}[10m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Leases in {{ $labels.cluster }} are renewed with less than half their time left"
          runbook: docs/runbook.md#smdleasemarginthin

      - alert: SmdLockStuck
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="lock-stuck"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The lock of {{ $labels.subject }} in {{ $labels.cluster }} is not getting on"
          runbook: docs/runbook.md#smdlockstuck

      - alert: SmdJobStuck
        expr: max by (cluster) (cluster:smd_alarm:max{kind="job-stuck"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A job in {{ $labels.cluster }} is stuck; run: smd job list"
          runbook: docs/runbook.md#smdjobstuck

      - alert: SmdLeftPaused
        expr: max by (cluster) (cluster:smd_alarm:max{kind="paused"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Automatic recovery in {{ $labels.cluster }} has been paused for an hour"
          runbook: docs/runbook.md#smdleftpaused

      - alert: SmdLeftUnmanaged
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="unmanaged"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} in {{ $labels.cluster }} has been unmanaged for an hour"
          runbook: docs/runbook.md#smdleftunmanaged

      - alert: SmdConfigDrift
        expr: max by (cluster) (cluster:smd_alarm:max{kind="config-drift"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A config file in {{ $labels.cluster }} differs from the stored config"
          runbook: docs/runbook.md#smdconfigdrift

      - alert: SmdCertificateExpiring
        expr: min by (cluster) (smd_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.cluster }} expires within 30 days"
          runbook: docs/runbook.md#smdcertificateexpiring

      - alert: SmdHookFailing
        expr: max by (cluster, subject) (cluster:smd_alarm:max{kind="hook-failing"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The hook {{ $labels.subject }} of {{ $labels.cluster }} cannot pass alarms on"
          runbook: docs/runbook.md#smdhookfailing

      # Every other alarm that is not minor. A failed stop or fence pages when it blocks a takeover.
      - alert: SmdAlarm
        expr: |
          max by (cluster, kind) (cluster:smd_alarm:max{severity!="minor",
            kind!~"no-active|no-quorum|takeover-blocked|service-down|crash-loop|hook-failing|swact-budget-spent|no-standby|no-current-copy|copy-stale|node-offline|lock-stuck|job-stuck|paused|config-drift|certificate-expiring"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has a {{ $labels.kind }} alarm; run: smd alarms"
          runbook: docs/runbook.md#smdalarm
