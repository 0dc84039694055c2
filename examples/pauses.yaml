# A game whose server pauses. Try `paddlebench run` and `paddlebench explain` on it.
hosts: [hub, a, b, c]
networks:
  wan: { delay: 30ms, jitter: 2ms, loss: 0.5% }
duration: 4s
workloads:
  - protocol: command
    name: game
    reliable: true
    env: { PLANT: server-pause }
    roles:
      server: { hosts: hub, command: python3 planted_game.py server, ready: { udp: 7777 } }
      player: { after: server, command: python3 planted_game.py player }
budgets: [latency_p99 < 120ms]
