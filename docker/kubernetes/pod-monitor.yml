# Has the Prometheus Operator scrape every pod with the label tikv-sidecar, as the other examples set
# it. Add the labels that your Prometheus's podMonitorSelector asks for. See docs/operators/install.md.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: tikv-sidecar
spec:
  namespaceSelector: {any: true}
  selector:
    matchExpressions:
      - {key: tikv-sidecar, operator: Exists}
  podMetricsEndpoints:
    - port: sidecar-admin
      interval: 15s
      # The alerts need one job for each cluster, whose name starts with tikv-sidecar. They give
      # instance to `tikv-sidecar status --admin`, so leave that as the pod's address and port.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_tikv_sidecar]
          targetLabel: job
          replacement: tikv-sidecar-$1
