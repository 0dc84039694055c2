#!/bin/sh
# The user's own project runs, and holds data, while a run of it is killed.
set -eu
export COMPOSE_PROJECT_NAME="paddlebench-test-$$"
echo 'networks: { default: { internal: true } }' >compose.override.yaml
trap 'docker-compose down --timeout 1 --volumes --rmi local >/dev/null 2>&1' EXIT
docker-compose run --rm load >load.log 2>&1 || [ $? = 99 ]
grep 'http_req_failed.* 0.00%' load.log
sql() { docker-compose exec -T db psql -h /tmp -U postgres -Atc "$1"; }
sql 'update scores set points = 4711'
theirs() {
    sql 'select sum(points) from scores'
    docker-compose ps -q db api | xargs docker inspect -f '{{.Id}} {{.State.StartedAt}} {{.State.Running}}'
    docker images --no-trunc --format '{{.Repository}}:{{.Tag}} {{.ID}}' | grep "$COMPOSE_PROJECT_NAME"
    docker volume ls -q | grep "$COMPOSE_PROJECT_NAME"
}
before=$(theirs)

# Our build must differ from theirs, and our migration must not reach their data.
echo "# $$" >>api/api.py
echo 'update scores set points = 0;' >>schema.sql
"$PB" run s.yaml --out out >run.log 2>&1 &
still_runs() { kill -0 $! || { cat run.log && exit 1; }; sleep 0.1; }
until grep -q 'back end docker' run.log; do still_runs; done
run=$(pgrep -P $! -a | sed -n 's/.* reaper docker //p' | head -n 1)
built=$(pgrep -P $! -a | sed -n 's/.* reaper built //p')
image=$(docker images -q "$built-1")
ours() {
    docker ps -aq --filter "label=paddlebench.run=$run"
    docker network ls -q --filter "label=paddlebench.run=$run"
    docker volume ls -q --filter "label=paddlebench.run=$run"
    docker images -aq | grep "$image" || true
}
echo "$(ours | wc -l) things of ours"
docker ps --filter "label=paddlebench.run=$run" --format '{{.Ports}}' | grep -- '->' && exit 1
until [ -s out/logs/trial-1/migrate.migrate.log ]; do still_runs; done
sleep 3
kill -KILL $!
for _ in $(seq 60); do [ -z "$(ours)" ] || sleep 0.5; done
[ -z "$(ours)" ]
[ "$(theirs)" = "$before" ]
echo "$before" | head -n 1
