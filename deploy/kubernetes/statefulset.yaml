apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: srpm-monitor
spec:
  replicas: 1  # More need PostgreSQL: put SRPM_DATABASE_URL in the secret.
  serviceName: srpm-monitor
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: srpm-monitor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: srpm-monitor
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: monitor
          image: srpm-monitor
          args: [run, /etc/srpm-monitor/config.yaml]
          envFrom:
            - secretRef:
                name: srpm-monitor  # Holds SRPM_TOKEN.
          ports:
            - name: http
              containerPort: 9477
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 4Gi}  # The limits on a frame's size follow it.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/srpm-monitor, readOnly: true}
            - {name: frames, mountPath: /frames, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: srpm-monitor
        - name: frames
          persistentVolumeClaim:
            claimName: frames  # Yours: the volume that the cameras write to.
            readOnly: true
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    # The SQLite file and the compiled kernels. Use block storage, not NFS.
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
