# Redis and its own load generator, unmodified. Debian: apt-get install redis-server redis-tools
hosts: [db, app]
networks:
  lan: { delay: 0.2ms }
  wan: { rtt: 80ms, loss: 1% }
workloads:
  - protocol: command
    name: redis
    roles:
      server: { hosts: db, command: redis-server --protected-mode no, ready: { tcp: 6379 } }
      load:
        hosts: app
        after: server
        command: redis-benchmark -h db -t set -n 200 -c 4 --csv
        until: exit
        extract: { ops_per_s: '"SET","([0-9.]+)"' }
budgets:
  - require: response_p50 < 90ms
