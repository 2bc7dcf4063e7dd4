# Adds the sidecar to the mount pods of the JuiceFS CSI driver, 0.30.2 or later. Add the entry to the
# mountPodPatch that your driver's ConfigMap has. See docs/operators/clients.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: juicefs-csi-driver-config
  namespace: kube-system
data:
  config.yaml: |
    mountPodPatch:
      # Keep a selector. The driver's jobs get env but no sidecar, and the one that deletes a volume
      # escapes only because its claim is gone. For each list, the last entry that matches wins.
      - pvcSelector:
          matchLabels: {tikv-sidecar: myjfs}
        # Names the TiKV cluster, for pod-monitor.yml.
        labels: {tikv-sidecar: basic}
        # It follows the Secret's metaurl, and so wins, with a warning from the API server. All but
        # the address must be the same as there.
        env:
          - {name: metaurl, value: "tikv://127.0.0.1:12379/myjfs"}
        # The default is the driver's own. On the host's network, two sidecars' ports would clash.
        hostNetwork: false
        # The client's time to stop, and then the sidecar's drain-timeout.
        terminationGracePeriodSeconds: 45
        initContainers:
          - name: tikv-sidecar
            image: tikv-sidecar:0.1.0
            # A native sidecar: it starts before the client and stops after it.
            restartPolicy: Always
            # The kubelet and Prometheus come to the pod's address. Clients' ports stay on loopback.
            args: ["--pd=basic-pd.tidb:2379", "--admin=0.0.0.0:12390"]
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
        # The driver's dashboard refuses a volume that JuiceFS's container does not mount.
        volumeMounts:
          - {name: tikv-sidecar-state, mountPath: /var/lib/tikv-sidecar, readOnly: true}
