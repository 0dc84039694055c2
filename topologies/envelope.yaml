# Which round trips and losses each protocol can stand. It is made for `--backend sim`.
hosts: 5
networks:
  wan:
    rtt: [20ms, 50ms, 100ms, 150ms, 200ms, 300ms]
    loss: [0%, 0.5%, 1%, 2%, 5%, 10%]
workloads:
  - { protocol: arrow, players: 4 }
  - { protocol: client-server, players: 4, server: h5 }
  - { protocol: sequencer, players: 4 }
  - { protocol: flood, players: 4 }
  - { protocol: lockstep, players: 4 }
  - { protocol: probe, players: 4 }
warmup: 0.5s
duration: 20s
repeats: 3
budgets:
  - latency_p99 < 250ms
  # These two repair nothing, so they are judged on what arrives.
  - { require: undelivered_share < 15%, where: { protocol: [flood, probe] } }
