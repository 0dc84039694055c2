# Eight players in three regions and a server in the first, over each transport. The round trips are
# Microsoft's "Azure network round-trip latency statistics" (CC BY 4.0); the rest is illustrative.
hosts:
  server: { region: east-us }
  us1: { region: east-us }
  us2: { region: east-us }
  us3: { region: east-us }
  eu1: { region: west-europe }
  eu2: { region: west-europe }
  eu3: { region: west-europe }
  jp1: { region: japan-east }
  jp2: { region: japan-east }
networks:
  wan: { regions: azure, delay: 5ms, jitter: 1ms, loss: { rate: 1%, burst: 2 } }
workloads:
  - protocol: client-server
    transport: [quic, quic-streams, quic-datagram, tcp, udp]
warmup: 1s
duration: 5s
repeats: 3
