# Order error against the number of active peers; the rest relay. Both are balanced trees of seven
# with the paper's Tmax of 100 ms. Players join from the root outward, or from opposite leaves.
hosts: 7
networks:
  wan: { delay: 25ms }
workloads:
  - protocol: arrow
    name: root-first
    tree: [[h1, h2], [h1, h3], [h2, h4], [h2, h5], [h3, h6], [h3, h7]]
    players: [1, 2, 3, 4, 5, 6, 7]
  - protocol: arrow
    name: leaves-first
    tree: [[h7, h5], [h7, h6], [h5, h1], [h5, h3], [h6, h2], [h6, h4]]
    players: [1, 2, 3, 4, 5, 6, 7]
warmup: 0.5s
duration: 2s
repeats: 3
