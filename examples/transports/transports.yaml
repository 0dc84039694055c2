# The conditions of KCP's own benchmark: 1,000 echoes of 8 bytes, 20 ms apart, over 30 to 62 ms of delay
# that keeps the order, with 5% loss each way. `just transports` installs the libraries and runs it.
hosts: [client, server]
networks:
  kcp-test: { delay: 46ms, jitter: 9.24ms, distribution: uniform, loss: 5% }
workloads:
  - protocol: command
    name: echo
    reliable: true
    headline: round_trip_mean
    params: { transport: [enet, kcp-default, kcp-normal, kcp-fast, tcp, tcp-nagle, quic] }
    env: { PYTHONPATH: ../../cli/kit }
    roles:
      server: { hosts: server, command: "python3 echo.py ${transport}", ready: { log: listening } }
      client: { after: server, command: "python3 echo.py ${transport} server" }
tick_rate: 50
warmup: 1s
duration: 20s
drain: 60s
repeats: 5
