# Three etcd members in three regions. The leader is killed and restarted, and then a member is cut
# off. Debian: apt-get install etcd-server etcd-client
hosts:
  us: { region: east-us }
  eu: { region: west-europe }
  jp: { region: japan-east }
  app: { region: east-us }
duration: 20s
networks:
  world:
    regions: azure
    schedule:
      - { at: 2s, kill: us }
      - { at: 7s, restart: us }
      - { at: 11s, outage: eu, for: 5s }
workloads:
  - protocol: command
    name: etcd
    ready_timeout: 30s
    env:
      ETCD_INITIAL_CLUSTER: us=http://us:2380,eu=http://eu:2380,jp=http://jp:2380
      ETCD_LISTEN_PEER_URLS: http://0.0.0.0:2380
      ETCD_LISTEN_CLIENT_URLS: http://0.0.0.0:2379
      ETCD_PRE_VOTE: true
      # Debian's etcd otherwise refuses to start on arm64.
      ETCD_UNSUPPORTED_ARCH: arm64
    ready: { log: ready to serve client requests }
    roles:
      # The shorter a member's election timeout, the likelier it is to lead.
      us:
        hosts: us
        command: etcd --name us --election-timeout 600 --initial-advertise-peer-urls http://us:2380 --advertise-client-urls http://us:2379
      eu:
        hosts: eu
        command: etcd --name eu --election-timeout 1300 --initial-advertise-peer-urls http://eu:2380 --advertise-client-urls http://eu:2379
      jp:
        hosts: jp
        command: etcd --name jp --election-timeout 2600 --initial-advertise-peer-urls http://jp:2380 --advertise-client-urls http://jp:2379
      writer:
        hosts: app
        command: etcdctl --endpoints us:2379,eu:2379,jp:2379 put key value
        every: 100ms
        timeout: 2s
