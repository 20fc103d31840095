rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: one bad frame between two scrapes pages for five minutes
    interval: 1m
    input_series:
      - &pages {series: 'srpm_pages_info{job="j", instance="a", installation="i", url="http://p"}', values: 1x40}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="change", alert_id="1234567"}', values: _x10 0x30}
    alert_rule_test:
      - {alertname: SrpmChange, eval_time: 9m}
      - alertname: SrpmChange
        eval_time: 14m
        exp_alerts: &change
          - exp_labels: {job: j, stream: s, kind: change, alert_id: "1234567", severity: critical, installation: i}
            exp_annotations:
              summary: The picture changed on s
              evidence_url: http://p/alerts/1234567
              runbook_url: http://p/runbook#change
      - {alertname: SrpmChange, eval_time: 15m}

  - name: a takeover after an outage does not repeat an old alert, but pages for a new one
    interval: 1m
    input_series:
      - {series: 'srpm_pages_info{job="j", instance="b", installation="i", url="http://p"}', values: _x30 1x10}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="change", alert_id="7"}', values: 0x10 stale}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="b", stream="s", kind="change", alert_id="7"}', values: _x30 0x10}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="b", stream="s", kind="change", alert_id="1234567"}', values: _x32 0x8}
    alert_rule_test:
      - {alertname: SrpmChange, eval_time: 31m}
      - {alertname: SrpmChange, eval_time: 32m, exp_alerts: *change}

  - name: an open alert pages until it is acknowledged
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_unacknowledged_alerts{job="j", instance="a", stream="s", kind="camera_moved"}', values: 1x20 0x10}
      - {series: 'srpm_unacknowledged_alert_id{job="j", instance="a", stream="s", kind="camera_moved"}', values: 3x20 stale}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="camera_moved", alert_id="3"}', values: 1x20 stale}
    alert_rule_test:
      - {alertname: SrpmChange, eval_time: 20m}
      - alertname: SrpmInputFault
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: j, stream: s, kind: camera_moved, alert_id: "3", severity: critical, installation: i}
            exp_annotations:
              summary: "Input fault on s: camera moved"
              evidence_url: http://p/alerts/3
              runbook_url: http://p/runbook#camera-moved
      - {alertname: SrpmInputFault, eval_time: 21m}

  - name: a second alert of the same kind fires beside the first
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="change", alert_id="1"}', values: 1x40}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="change", alert_id="2"}', values: _x20 0x20}
    promql_expr_test:
      - expr: count by (alert_id) (ALERTS{alertname="SrpmChange"})
        eval_time: 21m
        exp_samples: [{labels: '{alert_id="1"}', value: 1}, {labels: '{alert_id="2"}', value: 1}]

  - name: one line's rejects rise from 1% to 10%, and another's have always been 10%
    interval: 1m
    input_series:
      - {series: 'srpm_pages_info{job="j", instance="a", installation="i", url="http://p"}', values: 1x200}
      - {series: 'srpm_verdicts_total{job="j", instance="a", stream="s", verdict="fail"}', values: 0+1x120 130+10x60}
      - {series: 'srpm_verdicts_total{job="j", instance="a", stream="s", verdict="pass"}', values: 0+99x120 11970+90x60}
      - {series: 'srpm_verdicts_total{job="j", instance="a", stream="rough", verdict="fail"}', values: 0+10x180}
      - {series: 'srpm_verdicts_total{job="j", instance="a", stream="rough", verdict="pass"}', values: 0+90x180}
    alert_rule_test:
      - {alertname: SrpmRejectRateRising, eval_time: 120m}
      - alertname: SrpmRejectRateRising
        eval_time: 151m
        exp_alerts:
          - exp_labels: {job: j, stream: s, severity: warning, installation: i}
            exp_annotations:
              summary: 10% of the frames of s fail
              evidence_url: http://p/frames?stream=s
              runbook_url: http://p/runbook#reject-rate

  - name: the broker goes
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_receiver_up{job="j", instance="a", stream="s", receiver="mqtt"}', values: 1 0x5}
    alert_rule_test:
      - alertname: SrpmReceiverDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: j, stream: s, receiver: mqtt, severity: critical, installation: i}
            exp_annotations:
              summary: Verdicts of s do not reach its mqtt receiver
              evidence_url: http://p/stream?name=s
              runbook_url: http://p/runbook#receiver-down

  - name: a baseline that stays weak
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_baseline_weak{job="j", instance="a", stream="s"}', values: 1x20}
    alert_rule_test:
      - {alertname: SrpmWeakBaseline, eval_time: 14m}
      - alertname: SrpmWeakBaseline
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: j, stream: s, severity: warning, installation: i}
            exp_annotations:
              summary: The baseline of s is short, or can detect little
              evidence_url: http://p/stream?name=s
              runbook_url: http://p/runbook#weak-baseline

  - name: streams that nothing scores
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_pages_info{job="j", instance="b", installation="i", url="http://p"}', values: 1x40}
      - {series: 'srpm_source_up{job="j", instance="a", stream="a&b"}', values: 0x10}
      - {series: 'srpm_stream_owned{job="j", instance="a", stream="a&b"}', values: 1x10}
      - {series: 'srpm_stream_owned{job="j", instance="b", stream="a&b"}', values: 0x10}
      - {series: 'srpm_stream_owned{job="j", instance="a", stream="s"}', values: 0x10}
      - {series: 'srpm_stream_owned{job="j", instance="b", stream="s"}', values: 0x10}
    alert_rule_test:
      - {alertname: SrpmStreamStuck, eval_time: 1m}
      - alertname: SrpmStreamStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: j, stream: a&b, severity: critical, installation: i}
            exp_annotations:
              summary: No frame of a&b can be scored
              evidence_url: http://p/stream?name=a%26b
              runbook_url: http://p/runbook#stream-stuck
      - alertname: SrpmStreamUnowned
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: j, stream: s, severity: critical, installation: i}
            exp_annotations:
              summary: No daemon works on s
              evidence_url: http://p/stream?name=s
              runbook_url: http://p/runbook#stream-unowned

  - name: a slow stream that rejects a tenth of its files, beside a quick one
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_backlog_frames{job="j", instance="a", stream="s"}', values: 500x40}
      - {series: 'srpm_frames_total{job="j", instance="a", stream="s", status="scored"}', values: 0+9x40}
      - {series: 'srpm_frames_total{job="j", instance="a", stream="s", status="rejected"}', values: 0+1x40}
      - {series: 'srpm_backlog_frames{job="j", instance="a", stream="quick"}', values: 500x40}
      - {series: 'srpm_frames_total{job="j", instance="a", stream="quick", status="scored"}', values: 0+900x40}
      - {series: 'srpm_frames_total{job="j", instance="a", stream="quick", status="rejected"}', values: 0+1x40}
    alert_rule_test:
      - alertname: SrpmFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: j, stream: s, severity: warning, installation: i}
            exp_annotations:
              summary: 500 frames of s wait for a verdict
              evidence_url: http://p/stream?name=s
              runbook_url: http://p/runbook#falling-behind
      - alertname: SrpmFramesRejected
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: j, stream: s, severity: warning, installation: i}
            exp_annotations:
              summary: 10% of the files of s are rejected
              evidence_url: http://p/stream?name=s
              runbook_url: http://p/runbook#frames-rejected

  - name: the database goes, then the daemon
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_database_up{job="j", instance="a"}', values: 1 0x5}
      - {series: 'up{job="srpm-monitor", instance="a"}', values: 1x5 0x5}
    alert_rule_test:
      - alertname: SrpmDatabaseDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: j, instance: a, severity: critical, installation: i, url: "http://p"}
            exp_annotations:
              summary: a cannot use its database
              evidence_url: http://p/readyz
              runbook_url: http://p/runbook#database-down
      - {alertname: SrpmDown, eval_time: 7m}
      - alertname: SrpmDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: srpm-monitor, instance: a, severity: critical}
            exp_annotations:
              summary: srpm-monitor does not answer at a
              description: >-
                Nothing is being checked. Read the daemon's log, then start it. It catches up on the
                files that came meanwhile. See "Daemon down" in docs/runbook.md.

  - name: a standby with labels of its own pages nobody
    interval: 1m
    input_series:
      - {series: 'srpm_stream_owned{job="j", instance="a", pod="0", node="x", stream="s"}', values: 1x20}
      - {series: 'srpm_stream_owned{job="j", instance="b", pod="1", node="y", stream="s"}', values: 0x20}
      - {series: 'srpm_pages_info{job="j", instance="a", pod="0", node="x", installation="i", url="http://a"}', values: 1x20}
      - {series: 'srpm_pages_info{job="j", instance="b", pod="1", node="y", installation="i", url="http://b"}', values: 1x20}
    alert_rule_test:
      - {alertname: SrpmStreamUnowned, eval_time: 15m}

  - name: a takeover by a daemon with another address is the same alert, and links to that daemon
    interval: 1m
    input_series:
      - {series: 'srpm_pages_info{job="j", instance="a", pod="0", installation="i", url="http://a"}', values: 1x10 stale}
      - {series: 'srpm_pages_info{job="j", instance="b", pod="1", installation="i", url="http://p"}', values: 1x30}
      - {series: 'srpm_stream_owned{job="j", instance="a", pod="0", stream="s"}', values: 1x10 stale}
      - {series: 'srpm_stream_owned{job="j", instance="b", pod="1", stream="s"}', values: 0x11 1x18}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", pod="0", stream="s", kind="change", alert_id="1234567"}', values: 1x10 stale}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="b", pod="1", stream="s", kind="change", alert_id="1234567"}', values: _x12 1x8 stale}
    alert_rule_test:
      - {alertname: SrpmChange, eval_time: 11m, exp_alerts: *change}
      - {alertname: SrpmChange, eval_time: 12m, exp_alerts: *change}
      - {alertname: SrpmChange, eval_time: 21m}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertname="SrpmChange"}[1h]))
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: two installations with a stream of one name page apart
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_pages_info{job="j", instance="b", installation="other", url="http://b"}', values: 1x9}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="change", alert_id="1"}', values: 1x9}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="b", stream="s", kind="change", alert_id="1"}', values: 1x9}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="SrpmChange"})', eval_time: 9m, exp_samples: [{value: 2}]}

  - name: a failed scrape ends no alert, and brings back none that was acknowledged
    interval: 1m
    input_series:
      - {series: 'srpm_pages_info{job="j", instance="a", installation="i", url="http://p"}', values: 1x20 stale 1x9}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="change", alert_id="1234567"}', values: 1x20 stale 1x9}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="change", alert_id="2"}', values: 1x19 stale}
      - {series: 'srpm_source_up{job="j", instance="a", stream="s"}', values: 0x20 stale 0x9}
    alert_rule_test:
      - {alertname: SrpmChange, eval_time: 21m, exp_alerts: *change}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SrpmStreamStuck", alertstate="firing"}[270s]) == 5
        eval_time: 24m
        exp_samples:
          - labels: '{alertname="SrpmStreamStuck", alertstate="firing", installation="i", job="j", severity="critical", stream="s"}'
            value: 5

  - name: hours of downtime bring back no old alert, and an open one is let go
    interval: 1m
    input_series:
      - {series: 'srpm_pages_info{job="j", instance="a", installation="i", url="http://p"}', values: 1x60 stale _x420 1x20}
      - {series: 'srpm_unacknowledged_alert{job="j", instance="a", stream="s", kind="change", alert_id="8"}', values: 1x60 stale}
      - {series: 'srpm_unacknowledged_alert_id{job="j", instance="a", stream="s", kind="change"}', values: 7x60 stale _x420 7x20}
      - {series: 'srpm_unacknowledged_alerts{job="j", instance="a", stream="s", kind="change"}', values: 0x60 stale _x420 0x20}
    alert_rule_test:
      - {alertname: SrpmChange, eval_time: 80m}
      - {alertname: SrpmChange, eval_time: 484m}

  - name: one lost frame pages
    interval: 1m
    input_series:
      - *pages
      - {series: 'srpm_rejections_total{job="j", instance="a", stream="s", reason="missed"}', values: 0x5 1x30}
    alert_rule_test:
      - {alertname: SrpmFramesLost, eval_time: 5m}
      - alertname: SrpmFramesLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: j, stream: s, severity: critical, installation: i}
            exp_annotations:
              summary: Frames of s were overwritten or deleted before they were read
              evidence_url: http://p/stream?name=s
              runbook_url: http://p/runbook#frames-lost
      - {alertname: SrpmFramesLost, eval_time: 25m}
