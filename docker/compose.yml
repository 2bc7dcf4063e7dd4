# TiDB behind the sidecar, on a real PD and three TiKV stores, with Prometheus and Grafana.
# It is for trying things out: nothing has TLS or a password. See docs/operators/install.md.
name: tikv-sidecar

x-tikv: &tikv
  image: pingcap/tikv:${TIDB_VERSION:-v8.5.2}
  depends_on: [pd]
  restart: on-failure
  ulimits:
    nofile: 262144
  configs:
    - {source: tikv, target: /tikv.toml}

services:
  pd:
    image: pingcap/pd:${TIDB_VERSION:-v8.5.2}
    command: >-
      --name=pd --data-dir=/data
      --client-urls=http://0.0.0.0:2379 --advertise-client-urls=http://pd:2379
      --peer-urls=http://0.0.0.0:2380 --advertise-peer-urls=http://pd:2380
    volumes: [pd:/data]

  # The stores are given the real PD, and never the sidecar.
  tikv-1:
    <<: *tikv
    command: --pd=pd:2379 --config=/tikv.toml --data-dir=/data --addr=0.0.0.0:20160 --advertise-addr=tikv-1:20160
    volumes: [tikv-1:/data]
  tikv-2:
    <<: *tikv
    command: --pd=pd:2379 --config=/tikv.toml --data-dir=/data --addr=0.0.0.0:20160 --advertise-addr=tikv-2:20160
    volumes: [tikv-2:/data]
  tikv-3:
    <<: *tikv
    command: --pd=pd:2379 --config=/tikv.toml --data-dir=/data --addr=0.0.0.0:20160 --advertise-addr=tikv-3:20160
    volumes: [tikv-3:/data]

  # Holds the network namespace that the sidecar and its client share, as a pod does. If either
  # of them held it, its restart would cut the other off.
  pod:
    image: debian:12-slim
    command: [sleep, infinity]
    init: true
    user: "65534"
    ports: ["127.0.0.1:4000:4000", "127.0.0.1:12390:12390"]

  sidecar:
    image: tikv-sidecar
    build: {context: .., dockerfile: docker/Dockerfile}
    pull_policy: build
    command: ["--pd=pd:2379", "--admin=0.0.0.0:12390"]
    network_mode: service:pod
    depends_on: [pd]
    restart: unless-stopped
    stop_grace_period: 20s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes: [sidecar:/var/lib/tikv-sidecar]

  tidb:
    image: pingcap/tidb:${TIDB_VERSION:-v8.5.2}
    command: ["--store=tikv", "--path=127.0.0.1:12379", "--advertise-address=pod"]
    network_mode: service:pod
    depends_on:
      sidecar: {condition: service_healthy}
      tikv-1: {condition: service_started}
      tikv-2: {condition: service_started}
      tikv-3: {condition: service_started}
    restart: on-failure

  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../conf/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:11.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tikv-sidecar.json
    volumes:
      - ./compose/grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/tikv-sidecar.yml:ro
      - ../conf/dashboard.json:/etc/grafana/dashboards/tikv-sidecar.json:ro

configs:
  tikv: {file: ./compose/tikv.toml}

volumes: {pd: {}, tikv-1: {}, tikv-2: {}, tikv-3: {}, sidecar: {}}
