name: aiox-review
description: Review a pull request under the story, scope and checks of its base branch.

inputs:
  base:
    description: The branch to compare with. By default it is the pull request's base.
    default: ${{ github.base_ref || github.event.repository.default_branch }}
  story:
    description: The story file. By default it is found from the branch.
    default: ""
  judge:
    description: A provider, as PROVIDER or PROVIDER:MODEL, that judges the criteria. You install it and give it a key.
    default: ""
  fail-on:
    description: With `fail`, only a failure fails the job. With `doubt`, an open doubt does too. With `open`, anything open does.
    default: doubt
  working-directory:
    description: The folder of the project in the checkout.
    default: .

outputs:
  verdict:
    description: One of pass, needs-review and fail.
    value: ${{ steps.review.outputs.verdict }}
  sarif:
    description: The path of the findings as SARIF 2.1.0.
    value: ${{ steps.review.outputs.sarif }}
  markdown:
    description: The path of the review as markdown.
    value: ${{ steps.review.outputs.markdown }}

# Inputs reach the scripts only as variables, so that a branch's name cannot become a command.
runs:
  using: composite
  steps:
    - id: install
      name: Install aiox-review
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/aiox"
        "$RUNNER_TEMP/aiox/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - id: fetch
      name: Fetch the base and the history that leads to it
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
      run: |
        base="+refs/heads/$BASE:refs/remotes/origin/$BASE"
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --no-tags --unshallow origin "$base" "$(git rev-parse HEAD)"
        elif ! git rev-parse --quiet --verify "refs/remotes/origin/$BASE" > /dev/null; then
          git fetch --quiet --no-tags origin "$base"
        fi

    - id: review
      name: Review the branch
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
        STORY: ${{ inputs.story }}
        JUDGE: ${{ inputs.judge }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        case "$FAIL_ON" in
          fail | doubt | open) ;;
          *) echo "::error::fail-on must be fail, doubt or open"; exit 2 ;;
        esac
        out="$(mktemp -d "$RUNNER_TEMP/aiox-review.XXXXXX")"
        code=0
        "$RUNNER_TEMP/aiox/bin/aiox-review" --base "origin/$BASE" ${STORY:+--story "$STORY"} ${JUDGE:+--judge "$JUDGE"} \
          --sarif "$out/review.sarif" --markdown "$out/review.md" > "$out/verdict" || code=$?
        cat "$out/verdict"
        if grep -q '^VERDICT=' "$out/verdict"; then
          {
            sed -n 's/^VERDICT=/verdict=/p' "$out/verdict"
            echo "sarif=$out/review.sarif"
            echo "markdown=$out/review.md"
          } >> "$GITHUB_OUTPUT"
        fi
        # Exit code 7 means that nothing failed, and that something is left for a person to judge.
        if [ "$code" = 7 ] && [ "$FAIL_ON" = fail ]; then code=0; fi
        if [ "$code" = 7 ] && [ "$FAIL_ON" = doubt ] && ! grep -q '^DOUBT_1=' "$out/verdict"; then code=0; fi
        exit "$code"
