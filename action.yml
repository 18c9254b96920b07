name: aiox-review
description: Review a pull request under the story, scope and checks of its base branch.

inputs:
  base:
    description: The branch to compare with. By default it is the pull request's base.
    default: ${{ github.base_ref || github.event.merge_group.base_ref || github.event.repository.default_branch }}
  story:
    description: The story file. By default it is found from the branch.
    default: ""
  judge:
    description: A provider, as PROVIDER or PROVIDER:MODEL, that judges the criteria. You install it and give it a key.
    default: ""
  fail-on:
    description: With `fail`, only a failure fails the job. With `doubt`, so does an open doubt, a failing check that cannot be compared with the base, or having no check. With `open`, anything open does.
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
    - id: find-python
      name: Look for Python 3.11 or later
      shell: bash
      run: |
        # With -I, Python imports nothing from the checkout.
        if python3 -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null; then
          echo "path=$(command -v python3)" >> "$GITHUB_OUTPUT"
        fi

    - id: setup-python
      if: ${{ !steps.find-python.outputs.path }}
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false  # The project's checks keep their own Python.

    - id: install
      name: Install aiox-review
      shell: bash
      env:
        PYTHON: ${{ steps.find-python.outputs.path || steps.setup-python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/aiox"
        "$RUNNER_TEMP/aiox/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    # If this does not succeed, the checks run under Landlock. If they cannot run at all, the review fails the job.
    - id: sandbox
      name: Set up bubblewrap
      if: runner.os == 'Linux'
      shell: bash
      run: |
        as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
        is_working() { bwrap --unshare-all --ro-bind / / true 2> /dev/null; }
        if ! command -v bwrap > /dev/null; then
          as_root apt-get -qq update || true
          as_root apt-get -qq install -y --no-install-recommends bubblewrap > /dev/null || true
        fi
        # Ubuntu keeps namespaces from ordinary users. That is changed only on a machine that ends with the job.
        if ! is_working && [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
          as_root sysctl -q -w kernel.apparmor_restrict_unprivileged_userns=0 || true
        fi
        is_working || echo "::warning::bubblewrap is missing or cannot start here, so checks will need Landlock"

    - id: fetch
      name: Fetch the base and the history that leads to it
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
      run: |
        BASE="${BASE#refs/heads/}"
        BASE="${BASE#origin/}"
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
        BASE="${BASE#refs/heads/}"
        out="$(mktemp -d "$RUNNER_TEMP/aiox-review.XXXXXX")"
        code=0
        "$RUNNER_TEMP/aiox/bin/aiox-review" --base "origin/${BASE#origin/}" ${STORY:+--story "$STORY"} ${JUDGE:+--judge "$JUDGE"} \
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
        if [ "$code" != 7 ]; then exit "$code"; fi
        has_rule() { grep -qE "\"ruleId\": \"($1)\"" "$out/review.sarif"; }
        # Checks that could not run are not left to anyone.
        if has_rule 'check-not-run|check-cannot-start|check-denied'; then exit 1; fi
        if [ "$FAIL_ON" = fail ]; then exit 0; fi
        if [ "$FAIL_ON" = open ]; then exit 7; fi
        # A check that already fails, and cannot be compared with the base, may hide a new failure.
        if grep -q '^DOUBT_1=' "$out/verdict" || has_rule check-not-comparable; then exit 7; fi
        if grep -q '^|[^|]*| checks | no check is declared' "$out/review.md"; then
          echo "::error::nothing was run on this branch: add review.checks to .aiox/config.yaml on the base, or set fail-on to fail"
          exit 7
        fi
