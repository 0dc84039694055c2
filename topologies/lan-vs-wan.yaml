# Four players on a LAN and on a lossy, jittery WAN: Arrow against a server, QUIC against TCP.
name: lan-vs-wan
hosts: [p1, p2, p3, p4, server]
networks:
  lan: { delay: 0.2ms }
  wan: { delay: 40ms, jitter: 4ms, loss: 1% }
workloads:
  - protocol: arrow
    players: 4            # the fifth host is only a leaf of the tree
    transport: [quic, tcp]
  - protocol: client-server
    server: server
    transport: [quic, tcp]
warmup: 0.5s
duration: 3s
repeats: 3
