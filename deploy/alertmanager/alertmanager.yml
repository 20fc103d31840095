# Put your own receiver in place of the webhook. Every alert has a `summary`, and all but SrpmDown
# have an `evidence_url` and a `runbook_url`.
route:
  receiver: on-call
  group_by: [stream]  # A knocked camera raises several alerts at once, and they come as one.
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 1h
  routes:
    - matchers: ['severity="warning"']
      repeat_interval: 12h

inhibit_rules:
  - source_matchers: ['alertname="SrpmDatabaseDown"']
    target_matchers: ['alertname=~"SrpmStreamStuck|SrpmStreamUnowned|SrpmFallingBehind"']
    equal: [installation]

receivers:
  - name: on-call
    webhook_configs:
      - url: http://pager.invalid/alerts
        send_resolved: true
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack-url
    #     send_resolved: true
    #     title: "{{ (index .Alerts 0).Annotations.summary }}"
    #     title_link: "{{ (index .Alerts 0).Annotations.evidence_url }}"
    #     text: "{{ (index .Alerts 0).Annotations.runbook_url }}"
