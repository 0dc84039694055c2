# Ping on a 48 kbit/s link, as it was built: TCP, 40-byte snapshots, and no reconciliation
# until a score.
hosts: 3
networks:
  lan: { delay: 1ms }
  modem: { delay: 1ms, bandwidth: 48kbit }
workloads:
  - protocol: client-server
    name: ping
    transport: tcp
    snapshot_size: 40
    reconcile: reset
    send: [on-change, every-tick]
duration: 5s
repeats: 2
