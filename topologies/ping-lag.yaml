# What a player feels as the round trip grows. Miss rates need far longer trials:
#   paddlebench run ping-lag --backend sim --duration 10min --repeats 3
hosts: 3
networks:
  rtt-0: {}
  rtt-75: { rtt: 75ms }
  rtt-150: { rtt: 150ms }
  rtt-225: { rtt: 225ms }
  rtt-300: { rtt: 300ms }
workloads:
  - protocol: client-server
    name: ping
    prediction: [true, false]
    interpolation: [true, false]
duration: 3s
