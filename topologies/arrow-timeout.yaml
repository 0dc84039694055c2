# Order error against the flush timeout.
# A balanced tree of seven with 25 ms links has the paper's Tmax of 100 ms.
hosts: 7
networks:
  wan: { delay: 25ms }
workloads:
  - protocol: arrow
    tree: [[h1, h2], [h1, h3], [h2, h4], [h2, h5], [h3, h6], [h3, h7]]
    flush_timeout: [0ms, 25ms, 50ms, 75ms, 100ms, 125ms, 150ms, 200ms]
warmup: 0.5s
duration: 2s
repeats: 6
