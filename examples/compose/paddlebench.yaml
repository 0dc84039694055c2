networks:
  lan: { delay: 0.2ms }
  wan: { delay: 0.2ms, links: [{ between: [load, api], rtt: 80ms }] }
workloads:
  - compose: compose.yaml
    roles:
      load:
        until: exit
        exit_codes: [99]   # k6 has crossed its own threshold
        env: { RATE: 40 }
        extract:
          median: { file: /tmp/summary.json, pointer: /metrics/http_req_duration/med, unit: ms }
          p99: { file: /tmp/summary.json, pointer: /metrics/http_req_duration/p(99), unit: ms }
budgets:
  - response_p99 < 200ms
  - custom_p99 < 200ms
