# Alerts for srpm-monitor. Test a change with: promtool test rules deploy/prometheus/rules.test.yml
#
# `url` is where people open the pages: the daemon's `public_url`. It serves the runbook too.
# `instance` is dropped from a stream's alerts, so that a takeover does not page again.
groups:
  - name: srpm-monitor
    rules:
      # Each alert pages by itself until it is acknowledged or clears, and for at least five minutes
      # after Prometheus first sees it. So one bad frame between two scrapes still fires. The last
      # term keeps daemons of release 0.1.0 paging while a fleet is upgraded.
      - record: srpm:paging_alert
        expr: |
          group without (instance) (
            (
              srpm_unacknowledged_alert == 1
              or
              (
                srpm_unacknowledged_alert
                unless ignoring (instance) last_over_time(srpm_unacknowledged_alert[2h] offset 5m)
              )
              or
              count_values without () (
                "alert_id", srpm_unacknowledged_alert_id and srpm_unacknowledged_alerts > 0
              )
            )
            * on (job, instance) group_left (url) srpm_pages_info
          )

      - alert: SrpmChange
        expr: srpm:paging_alert{kind="change"}
        labels:
          severity: critical
        annotations:
          summary: "The picture changed on {{ $labels.stream }}"
          evidence_url: '{{ $labels.url }}/alerts/{{ $labels.alert_id }}'
          runbook_url: "{{ $labels.url }}/runbook#change"

      - alert: SrpmInputFault
        expr: srpm:paging_alert{kind!="change"}
        labels:
          severity: critical
        annotations:
          summary: 'Input fault on {{ $labels.stream }}: {{ reReplaceAll "_" " " $labels.kind }}'
          evidence_url: '{{ $labels.url }}/alerts/{{ $labels.alert_id }}'
          runbook_url: '{{ $labels.url }}/runbook#{{ reReplaceAll "_" "-" $labels.kind }}'

      - alert: SrpmStreamStuck
        expr: |
          max without (instance) (
            (srpm_stream_up == 0 or srpm_source_up == 0)
            * on (job, instance) group_left (url) srpm_pages_info
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No frame of {{ $labels.stream }} can be scored"
          evidence_url: "{{ $labels.url }}/stream?name={{ urlquery $labels.stream }}"
          runbook_url: "{{ $labels.url }}/runbook#stream-stuck"

      - alert: SrpmStreamUnowned
        expr: |
          (max without (instance) (srpm_stream_owned) == 0)
          * on (job) group_left (url) topk by (job) (1, max by (job, url) (srpm_pages_info))
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No daemon works on {{ $labels.stream }}"
          evidence_url: "{{ $labels.url }}/stream?name={{ urlquery $labels.stream }}"
          runbook_url: "{{ $labels.url }}/runbook#stream-unowned"

      # More frames wait than the last five minutes got through.
      - alert: SrpmFallingBehind
        expr: |
          max without (instance) (
            (
              (srpm_backlog_frames > 10)
              > sum without (status) (increase(srpm_frames_total[5m]))
              unless srpm_stream_up == 0
            )
            * on (job, instance) group_left (url) srpm_pages_info
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ printf "%.0f" $value }} frames of {{ $labels.stream }} wait for a verdict'
          evidence_url: "{{ $labels.url }}/stream?name={{ urlquery $labels.stream }}"
          runbook_url: "{{ $labels.url }}/runbook#falling-behind"

      - alert: SrpmFramesRejected
        expr: |
          max without (instance) (
            (
              sum without (status) (increase(srpm_frames_total{status="rejected"}[15m]))
              / sum without (status) (increase(srpm_frames_total[15m]))
              > 0.05
            )
            * on (job, instance) group_left (url) srpm_pages_info
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ humanizePercentage $value }} of the files of {{ $labels.stream }} are rejected"
          evidence_url: "{{ $labels.url }}/stream?name={{ urlquery $labels.stream }}"
          runbook_url: "{{ $labels.url }}/runbook#frames-rejected"

      # Against the day before the last half hour, with enough rejects for the rate to mean something.
      - alert: SrpmRejectRateRising
        expr: |
          (
            sum by (job, stream) (increase(srpm_verdicts_total{verdict="fail"}[30m]) >= 10)
            / sum by (job, stream) (increase(srpm_verdicts_total[30m]))
            > 0.02 + 2 * (
              sum by (job, stream) (increase(srpm_verdicts_total{verdict="fail"}[1d] offset 30m))
              / (sum by (job, stream) (increase(srpm_verdicts_total[1d] offset 30m)) > 0)
              or 0.01 * group by (job, stream) (srpm_verdicts_total)
            )
          )
          * on (job) group_left (url) topk by (job) (1, max by (job, url) (srpm_pages_info))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ humanizePercentage $value }} of the frames of {{ $labels.stream }} fail"
          evidence_url: "{{ $labels.url }}/frames?stream={{ urlquery $labels.stream }}"
          runbook_url: "{{ $labels.url }}/runbook#reject-rate"

      - alert: SrpmReceiverDown
        expr: |
          max without (instance) (
            (srpm_receiver_up == 0) * on (job, instance) group_left (url) srpm_pages_info
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Verdicts of {{ $labels.stream }} do not reach its {{ $labels.receiver }} receiver"
          evidence_url: "{{ $labels.url }}/stream?name={{ urlquery $labels.stream }}"
          runbook_url: "{{ $labels.url }}/runbook#receiver-down"

      - alert: SrpmWeakBaseline
        expr: |
          max without (instance) (
            (srpm_baseline_weak == 1) * on (job, instance) group_left (url) srpm_pages_info
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The baseline of {{ $labels.stream }} is short, or can detect little"
          evidence_url: "{{ $labels.url }}/stream?name={{ urlquery $labels.stream }}"
          runbook_url: "{{ $labels.url }}/runbook#weak-baseline"

      - alert: SrpmDatabaseDown
        expr: (srpm_database_up == 0) * on (job, instance) group_left (url) srpm_pages_info
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot use its database"
          evidence_url: "{{ $labels.url }}/readyz"
          runbook_url: "{{ $labels.url }}/runbook#database-down"

      # A daemon that is down serves no runbook, so the first steps stand here.
      - alert: SrpmDown
        expr: up{job="srpm-monitor"} == 0 or absent(up{job="srpm-monitor"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "srpm-monitor does not answer {{- with $labels.instance }} at {{ . }}{{ end }}"
          description: >-
            Nothing is being checked. Read the daemon's log, then start it. It catches up on the
            files that came meanwhile. See "Daemon down" in docs/runbook.md.
