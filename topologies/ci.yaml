# The gate that `just gate` runs. Medians hold still on a shared runner, and tails under loss do
# not, so it has no loss and bounds its tails only loosely.
name: ci
hosts: 4
networks:
  wan: { delay: 80ms, jitter: 2ms }
workloads:
  - protocol: probe
    transport: udp
  - protocol: client-server
warmup: 0.4s
duration: 1s
repeats: 4
budgets:
  - require: latency_p50 < baseline + 5%
  - require: latency_p99 < 120ms
    where: { protocol: probe }
  - require: latency_p99 < 300ms
    where: { protocol: client-server }
  - require: undelivered <= 0
    where: { protocol: client-server }
