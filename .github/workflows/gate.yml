# Measures the change's agent against its base's, on one runner, so that the runner's speed cancels out.
name: gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4

      - uses: ./
        with:
          scenario: topologies/ci.yaml
          build: cargo build --release --locked --package paddlebench-agent
          arguments: --repeats auto
          # An agent that is slow enough misses its ticks, and its trials are then invalid.
