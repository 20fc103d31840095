apiVersion: 1
providers:
  - name: srpm-monitor
    folder: srpm-monitor
    type: file
    options:
      path: /etc/grafana/dashboards
