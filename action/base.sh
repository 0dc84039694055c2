#!/usr/bin/env bash
# Prints the commit to compare with, and fetches it if need be. A full clone stays full.
set -euo pipefail
commit() { git rev-parse --quiet --verify --end-of-options "$1^{commit}"; }
is_shallow() { [ "$(git rev-parse --is-shallow-repository)" = true ]; }
fetch() { git fetch --quiet --no-tags "$@" >&2; }

# get NAME: prints the commit with that name. actions/checkout fetches only one by default.
get() {
    local depth=()
    commit "$1" && return
    ! is_shallow || depth=(--depth 1)
    fetch "${depth[@]}" -- origin "${1#origin/}" && commit FETCH_HEAD
}

# with_history COMMITS COMMAND...: deepens those commits' history until the command succeeds.
with_history() {
    local depth tips
    read -ra tips <<<"$1"
    for depth in 1 10 100 1000 1000000; do
        "${@:2}" && return
        is_shallow && fetch --deepen $depth -- origin "${tips[@]}" || return
    done
    "${@:2}"
}

head=$(commit HEAD)
# Unlike `HEAD^`, the commit's own text has its parents in a shallow clone too.
mapfile -t parents < <(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')
if [ -n "$GATE_BASE" ] || [ -z "$PULL_REQUEST" ]; then
    base=${GATE_BASE:-$EARLIER_COMMIT}
    # The push that creates a branch names a commit of zeros as the one before it.
    [[ ! $base =~ ^0*$ ]] || base=HEAD~1
    name=${base%%[~^]*}
    # If this fails, `gate` says what is missing.
    { tip=$(get "$name") && with_history "$tip" commit "$tip${base#"$name"}"; } || echo "$base"
elif [ ${#parents[@]} = 2 ] && [ "$head" != "$PROPOSED_COMMIT" ] && [ "${parents[1]}" = "${PROPOSED_COMMIT:-${parents[1]}}" ]; then
    # A pull request is checked out merged into its target as that is now. The event's own base can be older.
    get "${parents[0]}" || echo "${parents[0]}"
else
    target=$(get "origin/$TARGET_BRANCH" || get "$EARLIER_COMMIT")
    base=$(with_history "$head $target" git merge-base "$head" "$target")
    if [ "$base" = "$head" ] && [ "${PROPOSED_COMMIT:-$head}" != "$head" ]; then
        echo "The checkout does not hold the pull request's commits, so there is nothing to compare." >&2
        exit 1
    fi
    echo "$base"
fi
