# `--target agent` builds the static agent for ARCH; see scripts/build-agent-in-docker.
# The last stage is the controller, which scripts/in-docker runs.
ARG BUILD_IMAGE=rust:1-bookworm
ARG RUN_IMAGE=debian:bookworm-slim

# The source, with the built-in scenarios left empty so that a change to one rebuilds little.
FROM ${BUILD_IMAGE} AS context
COPY . /source
WORKDIR /source/topologies
RUN for file in *.yaml; do \
        if grep -q "\"${file%.yaml}\"" lib.rs; then : >"$file"; else rm "$file"; fi; \
    done

FROM ${BUILD_IMAGE} AS agent
ARG ARCH
WORKDIR /source
COPY scripts/provide scripts/with-target scripts/
RUN scripts/provide "gcc-${ARCH:=$(uname -m)}" && scripts/with-target "$ARCH-unknown-linux-gnu" true
COPY --from=context /source .
RUN scripts/build-agent "${ARCH:=$(uname -m)}" "/agents/paddlebench-agent-$ARCH"

FROM agent AS controller
RUN cargo build --profile dist --locked --package paddlebench --bin paddlebench
COPY topologies topologies
RUN touch topologies/lib.rs && cargo build --profile dist --locked --package paddlebench --bin paddlebench

FROM ${RUN_IMAGE}
# The Kubernetes client does not start without root certificates.
RUN { command -v ssh && test -d /etc/ssl/certs; } || { apt-get update \
    && apt-get install -y --no-install-recommends openssh-client ca-certificates \
    && rm -rf /var/lib/apt/lists/*; }
COPY --from=controller /source/target/dist/paddlebench /agents/* /usr/local/bin/
ENTRYPOINT ["paddlebench"]
