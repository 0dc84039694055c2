# Flushing every sequence against flushing the stale one, at the paper's two dips.
# A balanced tree of seven with 25 ms links has the paper's Tmax of 100 ms.
hosts: 7
networks:
  wan: { delay: 25ms }
workloads:
  - protocol: arrow
    tree: [[h1, h2], [h1, h3], [h2, h4], [h2, h5], [h3, h6], [h3, h7]]
    flush: [all, stale]
    flush_timeout: [120ms, 147ms]
warmup: 0.5s
duration: 2s
repeats: 4
