# See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, service.yaml]
images:
  - name: srpm-monitor
    newName: registry.example.org/srpm-monitor  # Where you pushed the image.
    newTag: 0.1.0
configMapGenerator:
  - name: srpm-monitor
    files: [config.yaml]
