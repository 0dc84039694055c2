#!/usr/bin/env bash
# A user's repository with the manual's workflow, a release to install, and GitHub on loopback.
export PATH=$ROOT/target/rig/act/bin:$PATH HOME=$PWD
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
mkdir -p paddlebench "${release:=OWNER/paddlebench/releases/download/v0.1.0}" game/.github/workflows
cp -r "$ROOT"/action{,.yml} paddlebench
archive=paddlebench-0.1.0-$(uname -m)-linux.tar.gz
tar -C "$(dirname "$PB")/.." -c release/paddlebench{,-agent-native} | gzip -1 >"$release/$archive"
(cd "$release" && sha256sum "$archive" >SHA256SUMS)
python3 github.py 2>github.log &
within 10 curl -f "http://127.0.0.1:8080/$release/SHA256SUMS"

cp workflow.yml game/.github/workflows/latency.yml
cp s.yaml game/latency.yaml
# shellcheck disable=SC2016 # The game's own shell expands it.
echo 'sleep $(cat ours theirs)' >game/game.sh
echo 0.6 >game/theirs
touch game/ours game/README
git -C game init -qb main
git -C game remote add origin https://github.com/user/game
git -C game add .
git -C game commit -qm base

opened_on=$(git -C game rev-parse HEAD)
git -C game checkout -qb topic

# on_main COMMAND: main moves on, by a commit of what the command does.
on_main() { (cd game && git checkout -q main && eval "$1" && git commit -qam "$1" && git checkout -q topic); }

# pull_request NAME TOKEN: commits the changes in `game`, runs the workflow on their merge into main, as GitHub
# does, and prints how it ended.
pull_request() {
    git -C game commit -qam "$1" --allow-empty
    git -C game checkout -qB merged main
    git -C game merge -q --no-ff --no-edit topic
    # The branch's name would create a file if a shell read it.
    printf '{"pull_request": {"number": 7, "base": {"ref": "main", "sha": "%s"}, "head": {"ref": "%s", "sha": "%s"}}}' \
        "$opened_on" "\$(touch $PWD/injected)" "$(git -C game rev-parse topic)" >event.json
    act pull_request --directory game --eventpath "$PWD/event.json" --secret "GITHUB_TOKEN=$2" \
        --platform ubuntu-24.04=-self-hosted --local-repository "OWNER/paddlebench@v0.1.0=$PWD/paddlebench" \
        --env GITHUB_SERVER_URL=http://127.0.0.1:8080 --env GITHUB_API_URL=http://127.0.0.1:8080/api \
        --env DOCKER_HOST=unix:///nowhere --action-offline-mode --no-cache-server --container-daemon-socket - \
        --artifact-server-addr 127.0.0.1 --cache-server-addr 127.0.0.1 && echo "$1: success" || echo "$1: failure"
    git -C game checkout -q topic
    [ ! -e comments.json ] || cp comments.json "$1.json"
    [ ! -e injected ]
}
