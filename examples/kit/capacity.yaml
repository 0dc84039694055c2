# A server that works for 1.25 ms on each input, and so can carry 13.3 players at 60 Hz. Run `make game` first.
hosts: [hub]
networks:
  players:
    delay: 10ms
    access:
      - { hosts: bots, mix: { wifi: 50%, 4g: 30%, dsl: 20% } }
workloads:
  - protocol: command
    name: game
    roles:
      server: { hosts: hub, command: ./game server 1.25, ready: { udp: 7777 } }
      bots: { count: [4, 8, 16], after: server, command: ./game player hub $PADDLEBENCH_INDEX }
warmup: 1s
duration: 3s
budgets:
  - latency_p50 < 150ms
