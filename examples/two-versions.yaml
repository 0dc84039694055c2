# A gate on two versions of one program, in one run. Set `WORK_MS` to 2 and it fails.
hosts: 2
networks:
  lan: { delay: 0.2ms }
workloads:
  - { protocol: command, name: old, command: python3 udp_game.py, files: [udp_game.py] }
  - { protocol: command, name: new, command: python3 udp_game.py, files: [udp_game.py], env: { WORK_MS: 0 } }
warmup: 0.2s
duration: 2s
repeats: 4
budgets:
  - require: latency_p50 < workload old + 0.5ms
