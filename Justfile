set positional-arguments

# The agent is a Linux program, so elsewhere the controller runs in a container.
paddlebench := if os() == "linux" { "cargo run --release --locked --bin paddlebench --" } else { "bash scripts/in-docker" }

# List the recipes
default:
    @just --list

# Run the benchmark; arguments go to `paddlebench run`
bench *args:
    @{{ paddlebench }} run "$@"

# Install what the tests need, then lint and run them all
test:
    @scripts/test

# Run topologies/ci.yaml against $BASELINE, recording one first if there is none
gate *args:
    @PADDLEBENCH="{{ paddlebench }}" scripts/gate "$@"

# Count the gate's verdicts with and without a regression, idle and busy
bench-gate runs="20":
    @cargo build --release --locked --bin paddlebench
    @scripts/bench-gate "$1"

# Run the two papers' experiments into results/papers-<time>; arguments go to each `run`
papers *args:
    #!/usr/bin/env bash
    set -eu
    out=results/papers-$(date -u +%Y%m%d-%H%M%S)
    for name in arrow-timeout arrow-flush arrow-peers baselines ping-modem ping-lag; do
        {{ paddlebench }} run "$name" --out "$out/$name" "$@" || [ $? = 4 ]
    done
    {{ paddlebench }} tune "$out/arrow-flush"
