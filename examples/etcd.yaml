# Three etcd members in three regions. The leader is killed and restarted, and then a member is cut
# off. Debian: apt-get install etcd-server etcd-client
hosts:
  us: { region: east-us }
  eu: { region: west-europe }
  jp: { region: japan-east }
  app: { region: east-us }
duration: 18s
networks:
  world:
    regions: azure
    schedule:
      - { at: 2s, kill: us }
      - { at: 7s, restart: us }
      - { at: 9s, outage: eu, for: 5s, name: eu cut off }
workloads:
  - protocol: command
    name: etcd
    ready: { command: etcdctl endpoint health }
    env:
      ETCD_INITIAL_CLUSTER: us=http://us:2380,eu=http://eu:2380,jp=http://jp:2380
      ETCD_LISTEN_PEER_URLS: http://0.0.0.0:2380
      ETCD_LISTEN_CLIENT_URLS: http://0.0.0.0:2379
      ETCD_LOGGER: zap
      ETCD_PRE_VOTE: true
      # With this, the member with the shortest election timeout is the first to lead.
      ETCD_INITIAL_ELECTION_TICK_ADVANCE: false
      # Without this, etcd 3.4 refuses to start on Arm.
      ETCD_UNSUPPORTED_ARCH: arm64
    roles:
      us:
        hosts: us
        command: >-
          etcd --name us --election-timeout 500
          --initial-advertise-peer-urls http://us:2380 --advertise-client-urls http://us:2379
      eu:
        hosts: eu
        command: >-
          etcd --name eu --election-timeout 1400
          --initial-advertise-peer-urls http://eu:2380 --advertise-client-urls http://eu:2379
      jp:
        hosts: jp
        command: >-
          etcd --name jp --election-timeout 1800
          --initial-advertise-peer-urls http://jp:2380 --advertise-client-urls http://jp:2379
      writer:
        hosts: app
        command: etcdctl --endpoints us:2379,eu:2379,jp:2379 put key value
        every: 100ms
        timeout: 2s
