# Arrow against simpler ways to share inputs.
hosts: 5
networks:
  lan: { delay: 0.2ms }
  wan: { delay: 40ms, jitter: 4ms, loss: 1% }
workloads:
  - protocol: arrow
  - protocol: sequencer
  - protocol: flood
  - protocol: lockstep
warmup: 0.5s
duration: 3s
repeats: 3
