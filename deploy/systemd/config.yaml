# Goes in /etc/srpm-monitor. The user srpm must be able to read each folder.
state: /var/lib/srpm-monitor
streams:
  - folder: /srv/cameras/line-1
