# A database, its migration, an API and its load. `docker compose up` runs it, and so does paddlebench.yaml.
services:
  db:
    image: ${POSTGRES_IMAGE:-postgres:15}
    environment:
      POSTGRES_HOST_AUTH_METHOD: password
      POSTGRES_PASSWORD_FILE: /run/secrets/password
    secrets: [password]
    volumes: [data:/var/lib/postgresql/data]
    healthcheck: { test: pg_isready -h 127.0.0.1, interval: 200ms, retries: 300 }
  migrate:
    image: ${POSTGRES_IMAGE:-postgres:15}
    command: [sh, -c, "PGPASSWORD=$$(cat /run/secrets/password) psql -h db -U postgres -v ON_ERROR_STOP=1 -f /schema.sql"]
    secrets: [password]
    volumes: [./schema.sql:/schema.sql:ro]
    depends_on: { db: { condition: service_healthy } }
  api:
    build:
      context: api
      args: { PYTHON_IMAGE: "${PYTHON_IMAGE:-python:3.11-slim}" }
    secrets: [password]
    ports: ["127.0.0.1::8080"]
    depends_on: { migrate: { condition: service_completed_successfully } }
  load:
    image: ${K6_IMAGE:-grafana/k6:1.2.3}
    command: run --quiet --no-usage-report --summary-export /tmp/summary.json /load.js
    environment: { RATE: 40 }
    volumes: [./load.js:/load.js:ro]
    depends_on: { api: { condition: service_healthy } }
volumes:
  data:
secrets:
  password: { file: ./password.txt }
