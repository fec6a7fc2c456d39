# Each alert has a case that fires and one that does not. Run: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: a failover is quiet, and a domain that stays without an active pages once
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_domain_has_active{cluster="edge", node="a", domain="controller"}', values: 1 0 1 1 0x10}
      - {series: 'smd_domain_has_active{cluster="edge", node="b", domain="controller"}', values: 1 0 1 1 0x10}
    alert_rule_test:
      - {eval_time: 30s, alertname: SmdNoActive}
      - {eval_time: 1m, alertname: SmdNoActive}
      - eval_time: 3m
        alertname: SmdNoActive
        exp_alerts:
          - exp_labels: {domain: controller, cluster: edge, severity: critical}
            exp_annotations: {summary: "No node is active for domain controller of edge", runbook: "docs/runbook.md#smdnoactive"}

  - name: a blocked takeover pages as that alone
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_domain_has_active{cluster="edge", node="a", domain="controller"}', values: 0x10}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="takeover-blocked", subject="controller", severity="critical"}', values: 1x10}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="takeover-blocked", subject="controller", severity="critical"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 0s, alertname: SmdTakeoverBlocked}
      - eval_time: 3m
        alertname: SmdTakeoverBlocked
        exp_alerts:
          - exp_labels: {subject: controller, cluster: edge, severity: critical}
            exp_annotations: {summary: "The takeover of domain controller of edge waits for an operator", runbook: "docs/runbook.md#smdtakeoverblocked"}
      - {eval_time: 3m, alertname: SmdNoActive}
      - {eval_time: 3m, alertname: SmdAlarm}

  - name: one scrape that straddles a swact is quiet, and two actives page
    interval: 30s
    input_series:
      - {series: 'smd_domain_active{cluster="edge", node="a", domain="controller"}', values: 1 1 0 0 1x10}
      - {series: 'smd_domain_active{cluster="edge", node="b", domain="controller"}', values: 0 1x14}
    alert_rule_test:
      - {eval_time: 30s, alertname: SmdTwoActives}
      - eval_time: 4m
        alertname: SmdTwoActives
        exp_alerts:
          - exp_labels: {domain: controller, cluster: edge, severity: critical}
            exp_annotations: {summary: "More than one node is active for domain controller of edge", runbook: "docs/runbook.md#smdtwoactives"}

  - name: a crash loop pages once, and resolves
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="crash-loop", subject="vim", severity="critical"}', values: 1x4 stale}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="crash-loop", subject="vim", severity="critical"}', values: 1x4 stale}
    alert_rule_test:
      - eval_time: 1m
        alertname: SmdCrashLoop
        exp_alerts:
          - exp_labels: {subject: vim, cluster: edge, severity: critical}
            exp_annotations: {summary: "vim keeps failing in edge; run: smd why vim", runbook: "docs/runbook.md#smdcrashloop"}
      - {eval_time: 3m, alertname: SmdCrashLoop}

  - name: the crash loop of a minor service only warns
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="crash-loop", subject="reports", severity="minor"}', values: 1x4}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="crash-loop", subject="reports", severity="minor"}', values: 1x4}
    alert_rule_test:
      - eval_time: 1m
        alertname: SmdCrashLoop
        exp_alerts:
          - exp_labels: {subject: reports, cluster: edge, severity: warning}
            exp_annotations: {summary: "reports keeps failing in edge; run: smd why reports", runbook: "docs/runbook.md#smdcrashloop"}

  - name: the old news of a node that is cut off is ignored
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x20}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 0x20}
      - {series: 'smd_domain_has_active{cluster="edge", node="a", domain="controller"}', values: 1x20}
      - {series: 'smd_domain_has_active{cluster="edge", node="b", domain="controller"}', values: 0x20}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="crash-loop", subject="vim", severity="critical"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: SmdCrashLoop}
      - {eval_time: 5m, alertname: SmdNoActive}
      - {eval_time: 5m, alertname: SmdQuorumLost}

  - name: an election is quiet, and lost quorum pages as that alone
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1 0 1 1 0x10}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1 0 1 1 0x10}
      - {series: 'smd_domain_has_active{cluster="edge", node="a", domain="controller"}', values: 1x3 0x10}
    alert_rule_test:
      - {eval_time: 30s, alertname: SmdQuorumLost}
      - eval_time: 4m
        alertname: SmdQuorumLost
        exp_alerts:
          - exp_labels: {cluster: edge, severity: critical}
            exp_annotations: {summary: "No node of edge has quorum", runbook: "docs/runbook.md#smdquorumlost"}
      - {eval_time: 4m, alertname: SmdNoActive}

  - name: one daemon down warns, and all of them page once
    interval: 30s
    input_series:
      - {series: 'up{job="smd", instance="a"}', values: 1 0x30}
      - {series: 'up{job="smd", instance="b"}', values: 1x10 0x20}
      - {series: 'up{job="other", instance="c"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: SmdDown}
      - eval_time: 4m
        alertname: SmdDown
        exp_alerts:
          - exp_labels: {job: smd, instance: a, severity: warning}
            exp_annotations: {summary: "smd on a does not answer", runbook: "docs/runbook.md#smddown"}
      - {eval_time: 4m, alertname: SmdAllDown}
      - eval_time: 9m
        alertname: SmdAllDown
        exp_alerts:
          - exp_labels: {job: smd, severity: critical}
            exp_annotations: {summary: "No smd of job smd answers", runbook: "docs/runbook.md#smdalldown"}
      - {eval_time: 9m, alertname: SmdDown}

  - name: a reboot of the standby is quiet, and its long absence warns
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="no-standby", subject="controller", severity="major"}', values: 1x60}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="no-standby", subject="controller", severity="major"}', values: 1x60}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="node-offline", subject="c", severity="major"}', values: 1x60}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="node-offline", subject="c", severity="major"}', values: 1x60}
      - {series: 'smd_store_voters{cluster="edge", node="a"}', values: 3x60}
      - {series: 'smd_store_voters{cluster="edge", node="b"}', values: 3x60}
      - {series: 'smd_store_voters_online{cluster="edge", node="a"}', values: 2x60}
      - {series: 'smd_store_voters_online{cluster="edge", node="b"}', values: 2x60}
    alert_rule_test:
      - {eval_time: 10m, alertname: SmdNoReadyStandby}
      - {eval_time: 10m, alertname: SmdQuorumAtRisk}
      - eval_time: 20m
        alertname: SmdNoReadyStandby
        exp_alerts:
          - exp_labels: {subject: controller, cluster: edge, severity: warning}
            exp_annotations: {summary: "No controller could take over domain controller of edge", runbook: "docs/runbook.md#smdnoreadystandby"}
      - eval_time: 20m
        alertname: SmdQuorumAtRisk
        exp_alerts:
          - exp_labels: {cluster: edge, severity: warning}
            exp_annotations: {summary: "One more failure would cost edge its quorum", runbook: "docs/runbook.md#smdquorumatrisk"}
      - {eval_time: 20m, alertname: SmdAlarm}

  - name: a copy that catches up after a reboot is quiet, and one that does not warns
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x60}
      - {series: 'smd_replica_current{cluster="edge", node="a", service="db", member="a"}', values: 1x60}
      - {series: 'smd_replica_current{cluster="edge", node="a", service="db", member="b"}', values: 0x60}
      - {series: 'smd_replica_lag_seconds{cluster="edge", node="a", service="db", member="b"}', values: 0x20 40x40}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="copy-stale", subject="db", severity="major"}', values: 1x60}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="no-current-copy", subject="db", severity="critical"}', values: _x50 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: SmdCopyStale}
      - {eval_time: 12m, alertname: SmdCopyLagging}
      - {eval_time: 20m, alertname: SmdNoCurrentCopy}
      - eval_time: 20m
        alertname: SmdCopyStale
        exp_alerts:
          - exp_labels: {cluster: edge, service: db, member: b, severity: warning}
            exp_annotations: {summary: "The copy of db on b in edge is stale", runbook: "docs/runbook.md#smdcopystale"}
      - eval_time: 20m
        alertname: SmdCopyLagging
        exp_alerts:
          - exp_labels: {cluster: edge, service: db, member: b, severity: warning}
            exp_annotations: {summary: "The copy of db on b in edge is lagging", runbook: "docs/runbook.md#smdcopylagging"}
      - eval_time: 27m
        alertname: SmdNoCurrentCopy
        exp_alerts:
          - exp_labels: {cluster: edge, subject: db, severity: critical}
            exp_annotations: {summary: "No copy of db in edge can be promoted without a loss of data", runbook: "docs/runbook.md#smdnocurrentcopy"}
      - {eval_time: 29m, alertname: SmdAlarm}

  - name: four of five voters have one to spare
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x60}
      - {series: 'smd_store_voters{cluster="edge", node="a"}', values: 5x60}
      - {series: 'smd_store_voters_online{cluster="edge", node="a"}', values: 4x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: SmdQuorumAtRisk}

  - name: a node alone is not at risk
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x60}
      - {series: 'smd_store_voters{cluster="edge", node="a"}', values: 1x60}
      - {series: 'smd_store_voters_online{cluster="edge", node="a"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: SmdQuorumAtRisk}

  - name: one late renewal is quiet, and many warn
    interval: 30s
    input_series:
      - {series: 'smd_lease_margin_ratio_bucket{cluster="edge", node="a", le="0.5"}', values: 0x5 1x15 1+2x20}
      - {series: 'smd_lease_margin_ratio_bucket{cluster="edge", node="b", le="0.5"}', values: 0x5 1x15 1+2x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: SmdLeaseMarginThin}
      - eval_time: 18m
        alertname: SmdLeaseMarginThin
        exp_alerts:
          - exp_labels: {cluster: edge, severity: warning}
            exp_annotations: {summary: "Leases in edge are renewed with less than half their time left", runbook: "docs/runbook.md#smdleasemarginthin"}

  - name: a spent swact budget warns until it refills
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="swact-budget-spent", subject="controller", severity="major"}', values: 1x4 stale}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="swact-budget-spent", subject="controller", severity="major"}', values: 1x4 stale}
    alert_rule_test:
      - eval_time: 1m
        alertname: SmdSwactBudgetSpent
        exp_alerts:
          - exp_labels: {subject: controller, cluster: edge, severity: warning}
            exp_annotations: {summary: "Domain controller of edge has spent its swact budget", runbook: "docs/runbook.md#smdswactbudgetspent"}
      - {eval_time: 3m, alertname: SmdSwactBudgetSpent}

  - name: a stuck lock and a stuck job warn
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="lock-stuck", subject="b", severity="major"}', values: 1x10}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="lock-stuck", subject="b", severity="major"}', values: 1x10}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="job-stuck", subject="", severity="major"}', values: 1x10}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="job-stuck", subject="", severity="major"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 30s, alertname: SmdLockStuck}
      - {eval_time: 30s, alertname: SmdJobStuck}
      - eval_time: 3m
        alertname: SmdLockStuck
        exp_alerts:
          - exp_labels: {subject: b, cluster: edge, severity: warning}
            exp_annotations: {summary: "The lock of b in edge is not getting on", runbook: "docs/runbook.md#smdlockstuck"}
      - eval_time: 3m
        alertname: SmdJobStuck
        exp_alerts:
          - exp_labels: {cluster: edge, severity: warning}
            exp_annotations: {summary: "A job in edge is stuck; run: smd job list", runbook: "docs/runbook.md#smdjobstuck"}

  - name: maintenance is quiet until it is forgotten
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="paused", subject="edge", severity="major"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="paused", subject="edge", severity="major"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="unmanaged", subject="vim", severity="minor"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="unmanaged", subject="vim", severity="minor"}', values: 1x200}
    alert_rule_test:
      - {eval_time: 50m, alertname: SmdLeftPaused}
      - {eval_time: 50m, alertname: SmdLeftUnmanaged}
      - eval_time: 70m
        alertname: SmdLeftPaused
        exp_alerts:
          - exp_labels: {cluster: edge, severity: warning}
            exp_annotations: {summary: "Automatic recovery in edge has been paused for an hour", runbook: "docs/runbook.md#smdleftpaused"}
      - eval_time: 70m
        alertname: SmdLeftUnmanaged
        exp_alerts:
          - exp_labels: {subject: vim, cluster: edge, severity: warning}
            exp_annotations: {summary: "vim in edge has been unmanaged for an hour", runbook: "docs/runbook.md#smdleftunmanaged"}

  - name: files have time to follow a config change, and then warn once
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="config-drift", subject="a", severity="minor"}', values: 1x100}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="config-drift", subject="a", severity="minor"}', values: 1x100}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="config-drift", subject="b", severity="minor"}', values: 1x100}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="config-drift", subject="b", severity="minor"}', values: 1x100}
    alert_rule_test:
      - {eval_time: 20m, alertname: SmdConfigDrift}
      - eval_time: 40m
        alertname: SmdConfigDrift
        exp_alerts:
          - exp_labels: {cluster: edge, severity: warning}
            exp_annotations: {summary: "A config file in edge differs from the stored config", runbook: "docs/runbook.md#smdconfigdrift"}

  - name: certificates warn once, 30 days ahead
    interval: 30s
    input_series:
      - {series: 'smd_certificate_expiry_timestamp_seconds{cluster="edge", node="a"}', values: 2592300x20}
      - {series: 'smd_certificate_expiry_timestamp_seconds{cluster="edge", node="b"}', values: 2592300x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: SmdCertificateExpiring}
      - eval_time: 6m
        alertname: SmdCertificateExpiring
        exp_alerts:
          - exp_labels: {cluster: edge, severity: warning}
            exp_annotations: {summary: "A certificate of edge expires within 30 days", runbook: "docs/runbook.md#smdcertificateexpiring"}

  - name: an alarm without a rule of its own warns, unless it is minor
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x200}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 1x200}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="disk", subject="b", severity="major"}', values: 1x10}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="disk", subject="b", severity="major"}', values: 1x10}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="service-degraded", subject="vim", severity="minor"}', values: 1x10}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="service-degraded", subject="vim", severity="minor"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: SmdAlarm}
      - eval_time: 3m
        alertname: SmdAlarm
        exp_alerts:
          - exp_labels: {kind: disk, cluster: edge, severity: warning}
            exp_annotations: {summary: "edge has a disk alarm; run: smd alarms", runbook: "docs/runbook.md#smdalarm"}

  - name: a critical service that is down pages at once, a lesser one warns, and a node without quorum is not believed
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x20}
      - {series: 'smd_quorum{cluster="edge", node="b"}', values: 0x20}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="service-down", subject="vim", severity="critical"}', values: _ 1x10}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="service-down", subject="reports", severity="major"}', values: _ 1x10}
      - {series: 'smd_alarm{cluster="edge", node="b", kind="service-down", subject="controller", severity="critical"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 0s, alertname: SmdServiceDown}
      - eval_time: 30s
        alertname: SmdServiceDown
        exp_alerts:
          - exp_labels: {subject: vim, cluster: edge, severity: critical}
            exp_annotations: {summary: "vim is down in edge; run: smd why vim", runbook: "docs/runbook.md#smdservicedown"}
      - eval_time: 3m
        alertname: SmdServiceDown
        exp_alerts:
          - exp_labels: {subject: vim, cluster: edge, severity: critical}
            exp_annotations: {summary: "vim is down in edge; run: smd why vim", runbook: "docs/runbook.md#smdservicedown"}
          - exp_labels: {subject: reports, cluster: edge, severity: warning}
            exp_annotations: {summary: "reports is down in edge; run: smd why reports", runbook: "docs/runbook.md#smdservicedown"}
      - {eval_time: 4m, alertname: SmdAlarm}

  - name: a hook that keeps failing warns
    interval: 30s
    input_series:
      - {series: 'smd_quorum{cluster="edge", node="a"}', values: 1x20}
      - {series: 'smd_alarm{cluster="edge", node="a", kind="hook-failing", subject="page", severity="major"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: SmdHookFailing}
      - eval_time: 3m
        alertname: SmdHookFailing
        exp_alerts:
          - exp_labels: {subject: page, cluster: edge, severity: warning}
            exp_annotations: {summary: "The hook page of edge cannot pass alarms on", runbook: "docs/runbook.md#smdhookfailing"}
      - {eval_time: 3m, alertname: SmdAlarm}
