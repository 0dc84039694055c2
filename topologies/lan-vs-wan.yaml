# Four players on a LAN and on a lossy, jittery WAN: Arrow against a server, QUIC against TCP.
name: lan-vs-wan
hosts: 5
networks:
  lan: { delay: 0.2ms }
  wan: { delay: 40ms, jitter: 4ms, loss: 1% }
workloads:
  - protocol: arrow
    players: 4            # h5 only relays
    transport: [quic, tcp]
  - protocol: client-server
    server: h5
    transport: [quic, tcp]
warmup: 0.5s
duration: 3s
repeats: 3
