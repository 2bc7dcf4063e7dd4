# Your own client with the sidecar, on Kubernetes 1.29 or later. See docs/operators/install.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-client
spec:
  replicas: 2
  selector:
    matchLabels: {app: my-client}
  template:
    metadata:
      labels:
        app: my-client
        # Names the TiKV cluster, for pod-monitor.yml.
        tikv-sidecar: basic
    spec:
      # The client's time to stop, and then the sidecar's drain-timeout.
      terminationGracePeriodSeconds: 45
      containers:
        - name: client
          image: my-client:1.0
          env:
            - {name: PD_ENDPOINTS, value: "127.0.0.1:12379"}
      initContainers:
        - name: tikv-sidecar
          image: tikv-sidecar:0.1.0
          # A native sidecar: it starts before the client and stops after it.
          restartPolicy: Always
          # The kubelet and Prometheus come to the pod's address. Clients' ports stay on loopback.
          args: ["--pd=basic-pd:2379", "--admin=0.0.0.0:12390"]
          ports:
            - {name: sidecar-admin, containerPort: 12390}
          # Holds the client back until the stores are known, from PD or from the saved state.
          startupProbe:
            httpGet: {path: /readyz, port: 12390}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: 12390}
            timeoutSeconds: 5
          # No CPU limit, since throttling would delay every call. The memory covers max-buffered.
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1536Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tikv-sidecar-state, mountPath: /var/lib/tikv-sidecar}
      # The port map must last as long as the client's process, which the pod's own volume does.
      volumes:
        - {name: tikv-sidecar-state, emptyDir: {}}
