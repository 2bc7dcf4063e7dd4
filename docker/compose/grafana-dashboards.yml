apiVersion: 1
providers:
  - name: tikv-sidecar
    options: {path: /etc/grafana/dashboards}
