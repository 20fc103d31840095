# Alerts for srpm-monitor, for Prometheus 2.42 or later.
# Test a change with: promtool test rules deploy/prometheus/rules.test.yml
#
# A stream's alerts keep no label of the daemon that reports them, such as `instance`, `pod` or
# `url`, so that a takeover does not page again. Daemons on one database are one `installation`.
groups:
  - name: srpm-monitor
    rules:
      # Where alerts link to: a daemon that answers, or else one that lately did.
      - record: srpm:pages
        expr: |
          topk by (job, namespace, installation) (
            1,
            max by (job, namespace, installation, url) (
              srpm_pages_info or 0 * last_over_time(srpm_pages_info[15m])
            )
          )

      - record: srpm:stream_owned
        expr: |
          max by (job, namespace, installation, stream) (
            srpm_stream_owned * on (job, instance) group_left (installation) srpm_pages_info
          )

      # Each alert pages by itself until it is acknowledged or clears, and for at least five minutes
      # after Prometheus first sees it. So one bad frame between two scrapes still fires. The third
      # term keeps daemons of release 0.1.0 paging while a fleet is upgraded. The last holds an
      # alert while its owner does not answer, as in a failed scrape, a restart or a takeover.
      - record: srpm:paging_alert
        expr: |
          group by (job, namespace, installation, stream, kind, alert_id) (
            (
              srpm_unacknowledged_alert == 1
              or
              (
                srpm_unacknowledged_alert
                unless on (job, namespace, stream, kind, alert_id)
                last_over_time(srpm_unacknowledged_alert[2h] offset 5m)
              )
              or
              count_values without () (
                "alert_id", srpm_unacknowledged_alert_id and srpm_unacknowledged_alerts > 0
              )
            )
            * on (job, instance) group_left (installation) srpm_pages_info
            or
            srpm:paging_alert and on (job, namespace, installation) srpm:pages == 0
            or
            srpm:paging_alert and on (job, namespace, installation, stream) srpm:stream_owned == 0
          )

      - alert: SrpmChange
        expr: srpm:paging_alert{kind="change"}
        labels:
          severity: critical
        annotations:
          summary: "The picture changed on {{ $labels.stream }}"
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/alerts/{{ $labels.alert_id }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#change'

      - alert: SrpmInputFault
        expr: srpm:paging_alert{kind!="change"}
        labels:
          severity: critical
        annotations:
          summary: 'Input fault on {{ $labels.stream }}: {{ reReplaceAll "_" " " $labels.kind }}'
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/alerts/{{ $labels.alert_id }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#{{ reReplaceAll "_" "-" $labels.kind }}'

      - alert: SrpmStreamStuck
        expr: |
          max by (job, namespace, installation, stream) (
            (srpm_stream_up == 0 or srpm_source_up == 0)
            * on (job, instance) group_left (installation) srpm_pages_info
          )
        for: 2m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No frame of {{ $labels.stream }} can be scored"
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/stream?name={{ urlquery $labels.stream }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#stream-stuck'

      - alert: SrpmStreamUnowned
        expr: srpm:stream_owned == 0
        for: 2m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No daemon works on {{ $labels.stream }}"
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/stream?name={{ urlquery $labels.stream }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#stream-unowned'

      # More frames wait than the last five minutes got through.
      - alert: SrpmFallingBehind
        expr: |
          max by (job, namespace, installation, stream) (
            (
              (srpm_backlog_frames > 10)
              > sum without (status) (increase(srpm_frames_total[5m]))
              unless srpm_stream_up == 0
            )
            * on (job, instance) group_left (installation) srpm_pages_info
          )
        for: 15m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ printf "%.0f" $value }} frames of {{ $labels.stream }} wait for a verdict'
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/stream?name={{ urlquery $labels.stream }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#falling-behind'

      - alert: SrpmFramesRejected
        expr: |
          max by (job, namespace, installation, stream) (
            (
              sum without (status) (increase(srpm_frames_total{status="rejected"}[15m]))
              / sum without (status) (increase(srpm_frames_total[15m]))
              > 0.05
            )
            * on (job, instance) group_left (installation) srpm_pages_info
          )
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ humanizePercentage $value }} of the files of {{ $labels.stream }} are rejected"
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/stream?name={{ urlquery $labels.stream }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#frames-rejected'

      - alert: SrpmFramesLost
        expr: |
          max by (job, namespace, installation, stream) (
            (increase(srpm_rejections_total{reason="missed"}[15m]) > 0)
            * on (job, instance) group_left (installation) srpm_pages_info
          )
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Frames of {{ $labels.stream }} were overwritten or deleted before they were read"
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/stream?name={{ urlquery $labels.stream }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#frames-lost'

      - record: srpm:verdicts_30m
        expr: increase(srpm_verdicts_total[30m]) * on (job, instance) group_left (installation) srpm_pages_info

      # Against the day before the last half hour, with enough rejects for the rate to mean something.
      - alert: SrpmRejectRateRising
        expr: |
          sum by (job, namespace, installation, stream) (srpm:verdicts_30m{verdict="fail"} >= 10)
          / sum by (job, namespace, installation, stream) (srpm:verdicts_30m)
          > on (job, namespace, stream) group_left () 0.02 + 2 * (
            sum by (job, namespace, stream) (increase(srpm_verdicts_total{verdict="fail"}[1d] offset 30m))
            / (sum by (job, namespace, stream) (increase(srpm_verdicts_total[1d] offset 30m)) > 0)
            or 0.01 * group by (job, namespace, stream) (srpm_verdicts_total)
          )
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ humanizePercentage $value }} of the frames of {{ $labels.stream }} fail"
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/frames?stream={{ urlquery $labels.stream }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#reject-rate'

      - alert: SrpmReceiverDown
        expr: |
          max by (job, namespace, installation, stream, receiver) (
            (srpm_receiver_up == 0) * on (job, instance) group_left (installation) srpm_pages_info
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Verdicts of {{ $labels.stream }} do not reach its {{ $labels.receiver }} receiver"
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/stream?name={{ urlquery $labels.stream }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#receiver-down'

      - alert: SrpmWeakBaseline
        expr: |
          max by (job, namespace, installation, stream) (
            (srpm_baseline_weak == 1) * on (job, instance) group_left (installation) srpm_pages_info
          )
        for: 15m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The baseline of {{ $labels.stream }} is short, or can detect little"
          evidence_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/stream?name={{ urlquery $labels.stream }}'
          runbook_url: '{{ printf "srpm:pages{job=%q,installation=%q}" $labels.job $labels.installation | query | first | label "url" }}/runbook#weak-baseline'

      - alert: SrpmDatabaseDown
        expr: (srpm_database_up == 0) * on (job, instance) group_left (installation, url) srpm_pages_info
        for: 1m
        keep_firing_for: 2m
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
