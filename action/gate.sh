#!/usr/bin/env bash
# Runs `paddlebench gate`, and writes the job's summary and the step's outputs, whatever the verdict.
set -euo pipefail
folder=$(mktemp -d "$RUNNER_TEMP/paddlebench.XXXXXX")
summary=$folder/summary.md

# Programs with no image run in user namespaces, which Ubuntu 24.04 restricts. The setting is
# changed only on GitHub's own runners, which are thrown away after the job.
restriction=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ -z "${ACT:-}" ] && grep -qsx 1 $restriction; then
    echo 0 | sudo tee $restriction >/dev/null
fi

flags=(--out "$folder/results" --junit "$folder/junit.xml" --markdown "$summary")
[ -z "$GATE_BUILD" ] || flags+=("--build=$GATE_BUILD")
[ -z "$GATE_MAX_TIME" ] || flags+=("--max-time=$GATE_MAX_TIME")
# xargs splits words and removes quotes, and expands nothing.
xargs --no-run-if-empty printf '%s\0' <<<"$GATE_ARGUMENTS" >"$folder/arguments"
mapfile -d '' -O ${#flags[@]} flags <"$folder/arguments"

status=0
{ base=$("$(dirname "$0")/base.sh") && paddlebench gate "--base=$base" "${flags[@]}" -- "$GATE_SCENARIO"; } 2>&1 |
    tee "$folder/log" || status=$?
case $status in
0) verdict=passed ;;
1) verdict=failed ;;
4) verdict=no-verdict ;;
*) verdict=error ;;
esac
if [ $verdict != error ] && [ -s "$summary" ]; then
    cat "$summary" >>"$GITHUB_STEP_SUMMARY"
else
    echo "## paddlebench could not finish (exit code $status)" >"$summary"
    # Secrets are masked in the job's summary, but not in the comment. Indented text is shown as it is.
    { cat "$summary" && echo && tail -n 20 "$folder/log" | sed 's/^/    /'; } >>"$GITHUB_STEP_SUMMARY"
fi
printf '%s\n' "verdict=$verdict" "results=$folder/results" "junit=$folder/junit.xml" "summary=$summary" >>"$GITHUB_OUTPUT"
