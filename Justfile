set positional-arguments

# The controller does not build on Windows. Use WSL2, or else it runs in a container.
paddlebench := if os() == "windows" { "bash scripts/in-docker" } else { "scripts/paddlebench" }

# List the recipes
default:
    @just --list

# Run the benchmark; arguments go to `paddlebench run`
bench *args:
    @{{ paddlebench }} run "$@"

# Show the AWS VMs that would be made, and make them; arguments go to `tofu apply`
cloud-up *args:
    @scripts/cloud apply "$@"

# Measure the real WAN between those VMs beside a LAN; arguments go to `paddlebench run`
cloud-bench *args:
    @test -e deploy/aws/lab/inventory.yaml || { echo 'There are no VMs. Run `just cloud-up` first.' >&2; exit 2; }
    @{{ paddlebench }} run cloud-lan-vs-wan --inventory deploy/aws/lab/inventory.yaml --ssh-wait 5min "$@"

# Remove those VMs; arguments go to `tofu destroy`
cloud-down *args:
    @scripts/cloud destroy "$@"

# Run the quick tests; `just test slow` runs the rest
test *suite:
    @scripts/test "$@"

# Run the formatters' checks and the linters
lint:
    @scripts/lint

# Start a two-node Kubernetes cluster in private namespaces, and test on it
test-k8s:
    @scripts/test k8s

# Fuzz each decoder, or those named, for so many seconds
fuzz seconds="60" *decoders:
    @scripts/fuzz "$@"

# Kill or pause the controller or an agent in so many short runs, on every back end
soak runs="200":
    @scripts/soak "$1"

# Build the archive with the controller and both static agents, in target/dist
dist:
    @scripts/dist

# Run topologies/ci.yaml against $BASELINE, recording one first if there is none
gate *args:
    @PADDLEBENCH="{{ paddlebench }}" scripts/gate "$@"

# Count the gate's verdicts with and without a regression, in the simulator and on busy cores
bench-gate runs="20":
    @scripts/bench-gate "$1"

# Plant six causes five times each, and count how often `explain` names them, in about 45 minutes
bench-explain *args:
    @scripts/provide programs
    @cargo build --release --locked --package paddlebench
    @$([ "$(id -u)" = 0 ] || echo sudo) /usr/bin/python3 -B bench/explain.py "$@"

# Measure the harness beside irtt, wirefilter and Mininet, in about 40 minutes; or name some parts
bench-harness *args:
    @scripts/provide peers
    @cargo build --release --locked --package paddlebench
    @$([ "$(id -u)" = 0 ] || echo sudo) /usr/bin/python3 -B bench/harness.py "$@"

# Compare ENet, KCP, TCP and QUIC under the conditions of KCP's benchmark; arguments go to `run`
transports *args:
    @scripts/provide games
    @PATH="$PWD/target/rig/transports/bin:$PATH" {{ paddlebench }} run examples/transports/transports.yaml --backend netns "$@"

# Run the two papers' experiments into results/papers-<time>; arguments go to each `run`
papers *args:
    #!/usr/bin/env bash
    set -eu
    out=results/papers-$(date -u +%Y%m%d-%H%M%S)
    for name in arrow-timeout arrow-flush arrow-peers baselines ping-modem ping-lag; do
        {{ paddlebench }} run "$name" --out "$out/$name" "$@" || [ $? = 4 ]
    done
    {{ paddlebench }} tune "$out/arrow-flush"
