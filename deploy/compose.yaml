# The daemon with Prometheus, Alertmanager and Grafana. See docs/deployment.md.
name: srpm-monitor

services:
  monitor:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: srpm-monitor
    command: [run, /frames, --name, "${STREAM:-camera}", --host, 0.0.0.0, --log-format, json]
    environment:
      SRPM_TOKEN: ${SRPM_TOKEN:?set it to at least 16 random characters}
      SRPM_PUBLIC_URL: ${SRPM_PUBLIC_URL:-http://localhost:9477}
    ports: ["${LISTEN:-127.0.0.1}:9477:9477"]
    volumes:
      - type: bind
        source: ${FRAMES:?set it to the full path of the folder to watch}
        target: /frames
        read_only: true
        bind:
          create_host_path: false
      - state:/state
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  # Prometheus and Alertmanager have no password, so they stay on loopback.
  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for the user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
    ports: ["${LISTEN:-127.0.0.1}:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  state:
  prometheus:
  alertmanager:
  grafana:
