services:
  web:
    image: ${SHELL_IMAGE}
    entrypoint: [sh, -ec]
    command:
      - |
        cat /shared/seeded /settings /run/secrets/token; echo
        echo "$$(id -u) $$PWD $$(hostname) $$COLOUR $$PRICE $$FROM_FILE $$URL"
        echo changed >/site/index.html
        touch /fixed/new 2>/dev/null || echo read-only
        stat -f -c %T /scratch
        cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null || true
        sleep 0.5
        exec httpd -f -p 8080 -h /site
    user: "0"
    working_dir: /site
    environment: { PRICE: $$5, URL: "db://me:${PASSWORD}@db" }
    env_file: web.env
    volumes: [shared:/shared, ./site:/site, ./site:/fixed:ro]
    tmpfs: /scratch
    secrets: [token]
    configs: [settings]
    mem_limit: 64m
    ports: ["127.0.0.1::8080"]
    networks: { default: { aliases: [www] } }
    healthcheck: { test: "wget -qO- 127.0.0.1:8080", interval: 100ms }
    depends_on: { seed: { condition: service_completed_successfully } }
  seed:
    image: ${SHELL_IMAGE}
    user: "0"
    command: ["sleep 0.3; echo once >>/shared/seeded"]
    volumes: [shared:/shared]
  busy:
    image: ${SHELL_IMAGE}
    command: ["exec timeout 200 sh -c 'while :; do :; done'"]
    cpus: 0.1
    depends_on: [web]
  load:
    image: ${SHELL_IMAGE}
    command: ["for _ in $$(seq 15); do wget -qO- www:8080; sleep 0.1; done"]
    deploy: { replicas: 2 }
    depends_on: { web: { condition: service_healthy } }
  debug:
    image: no-such-image
    network_mode: host
    profiles: [debug]
volumes: { shared: }
secrets: { token: { file: ./token.txt } }
configs: { settings: { file: ./settings.txt } }
