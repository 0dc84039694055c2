name: paddlebench gate
description: Measures a change against its base on shaped links, and fails if a latency budget breaks
branding: { icon: activity, color: blue }

inputs:
  scenario:
    description: The scenario file, with its budgets
    required: true
  build:
    description: A shell command that builds your programs. It runs once for each side
    default: ""
  base:
    description: The commit to compare with. By default, the commit that a pull request is merged into, or the commit before a push
    default: ""
  max-time:
    description: When to stop adding repeats, such as 5min
    default: ""
  arguments:
    description: More flags for `paddlebench gate`. They are split at white space, and quotes group words
    default: ""
  fail-on-no-verdict:
    description: Whether the job fails when the data cannot decide
    default: "true"
  comment:
    description: Whether to comment on the pull request
    default: "true"
  comment-key:
    description: Tells this gate's comment from those of the job's other gates
    default: ${{ toJSON(matrix) }}
  token:
    description: The token for that comment
    default: ${{ github.token }}
  version:
    description: The release to install. By default, a `paddlebench` on the PATH, or else this action's own version
    default: ""

outputs:
  verdict:
    description: passed, failed, no-verdict or error
    value: ${{ steps.gate.outputs.verdict }}
  results:
    description: The results folder
    value: ${{ steps.gate.outputs.results }}
  junit:
    description: The verdict as JUnit XML
    value: ${{ steps.gate.outputs.junit }}

# Every value reaches the scripts through the environment, so that none is ever read as code.
runs:
  using: composite
  steps:
    - name: Install paddlebench
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository || github.repository }}
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'

    - name: Measure
      id: gate
      shell: bash
      env:
        GATE_SCENARIO: ${{ inputs.scenario }}
        GATE_BUILD: ${{ inputs.build }}
        GATE_BASE: ${{ inputs.base }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        TARGET_BRANCH: ${{ github.event.pull_request.base.ref }}
        PROPOSED_COMMIT: ${{ github.event.pull_request.head.sha }}
        EARLIER_COMMIT: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        GATE_MAX_TIME: ${{ inputs.max-time }}
        GATE_ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/action/gate.sh"'

    - name: Comment
      if: inputs.comment == 'true' && github.event.pull_request.number
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        SUMMARY: ${{ steps.gate.outputs.summary }}
        GATE_KEY: ${{ github.workflow }} ${{ github.job }} ${{ inputs.comment-key }} ${{ inputs.base }} ${{ inputs.build }} ${{ inputs.scenario }} ${{ inputs.arguments }}
      run: python3 "$GITHUB_ACTION_PATH/action/comment.py"

    - name: Verdict
      shell: bash
      env:
        VERDICT: ${{ steps.gate.outputs.verdict }}
        FAIL_ON_NO_VERDICT: ${{ inputs.fail-on-no-verdict }}
      run: |
        case $VERDICT/$FAIL_ON_NO_VERDICT in
        passed/*) ;;
        no-verdict/false) echo "::warning::paddlebench has no verdict. See the job's summary." ;;
        *) echo "::error::paddlebench: $VERDICT. See the job's summary." && exit 1 ;;
        esac
