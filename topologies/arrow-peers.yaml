# Order error against the number of active peers; the rest relay.
# A balanced tree of seven with 25 ms links has the paper's Tmax of 100 ms.
hosts: 7
networks:
  wan: { delay: 25ms }
workloads:
  - protocol: arrow
    tree: [[h1, h2], [h1, h3], [h2, h4], [h2, h5], [h3, h6], [h3, h7]]
    players: [1, 2, 3, 4, 5, 6, 7]
warmup: 0.5s
duration: 2s
repeats: 3
