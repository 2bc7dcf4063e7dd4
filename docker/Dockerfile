# Build from the repository's root: docker build -f docker/Dockerfile -t tikv-sidecar .
FROM debian:12-slim AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ make cmake pkg-config dpkg-dev \
        libabsl-dev libcli11-dev libevent-dev libnghttp2-dev libprotobuf-dev \
        libspdlog-dev libssl-dev libtomlplusplus-dev nlohmann-json3-dev prometheus-cpp-dev \
        protobuf-compiler zlib1g-dev
COPY . /src
WORKDIR /src
RUN cmake -B build \
    && cmake --build build --parallel "$(nproc)" \
    && cmake --install build --strip \
    && packaging/library-packages.sh /usr/local/bin/tikv-sidecar >/libraries

FROM debian:12-slim
COPY --from=build /libraries /tmp/libraries
RUN apt-get update \
    && apt-get satisfy -y --no-install-recommends "$(cat /tmp/libraries)" \
    && rm -rf /var/lib/apt/lists/* /tmp/libraries \
    && install -d -o 10001 -g 10001 /var/lib/tikv-sidecar
COPY --from=build /usr/local/bin/tikv-sidecar /usr/local/bin/
USER 10001:10001
ENV STATE_DIRECTORY=/var/lib/tikv-sidecar
VOLUME /var/lib/tikv-sidecar
# This asks the default admin port. It passes while PD is away, when a restart would not help.
HEALTHCHECK --interval=10s --timeout=6s --start-period=10s CMD ["tikv-sidecar", "status"]
# It listens on loopback, so it must share the client's network namespace.
ENTRYPOINT ["tikv-sidecar"]
