# A program of your own, beside the bare links. Every host needs python3; on Docker, add an `image`.
hosts: 3
networks:
  lan: { delay: 0.2ms }
  wan: { delay: 40ms, jitter: 4ms, loss: 1% }
workloads:
  - protocol: command
    name: python
    command: python3 udp_game.py
    files: [udp_game.py]
  - protocol: probe
    transport: udp
warmup: 0.5s
duration: 3s
