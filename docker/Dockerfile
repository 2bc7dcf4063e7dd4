# Build from the repository's root: docker build -f docker/Dockerfile -t tikv-sidecar .
FROM debian:12-slim AS build
COPY . /src
RUN SIDECAR_BUILD_DIR=/build /src/dev build && strip /build/tikv-sidecar

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends libevent-2.1-7 libgrpc++1.51 libnghttp2-14 \
        libprometheus-cpp-core1.0 libprotobuf-lite32 libspdlog1.10 libtomlplusplus3 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 /var/lib/tikv-sidecar
COPY --from=build /build/tikv-sidecar /usr/local/bin/
USER 10001:10001
ENV STATE_DIRECTORY=/var/lib/tikv-sidecar
VOLUME /var/lib/tikv-sidecar
# It listens on loopback, so it must share the client's network namespace.
ENTRYPOINT ["tikv-sidecar"]
