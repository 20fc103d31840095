apiVersion: v1
kind: Service
metadata:
  name: srpm-monitor
  labels:
    app.kubernetes.io/name: srpm-monitor
spec:
  selector:
    app.kubernetes.io/name: srpm-monitor
  # A daemon that is not ready says why on its pages and in its metrics.
  publishNotReadyAddresses: true
  ports:
    - name: http
      port: 9477
      targetPort: http
