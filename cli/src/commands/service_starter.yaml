# `paddlebench plan FILE` checks this file, and `paddlebench run FILE` runs it.
# As it stands, it needs python3 and curl.
hosts: [server, client]
networks:                  # the first is what the others are compared with
  lan: { delay: 0.2ms }    # one way; `rtt` is there and back
  wan: { rtt: 80ms }
workloads:
  - protocol: command
    name: service
    roles:
      server:              # your server; or give an `image`, and no `command`
        hosts: server
        command: python3 -m http.server 8080
        ready: { http: "http://localhost:8080/" }
      load:                # a command to repeat; or a load tool, with `until: exit`
        hosts: client
        command: curl --silent --fail --noproxy '*' --output /dev/null http://server:8080/
        every: 100ms
duration: 5s
repeats: auto              # as many as it takes to decide the budgets
budgets:
  - require: response_p50 < 200ms
