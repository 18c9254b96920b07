# aiox-delegate's settings. `aiox-delegate doctor` shows each value and where it came from.

dev:
  execution_mode: delegate  # With native, an agent delegates only when you ask it to.
  # delegate_to: codex  # codex, claude, gemini, copilot, opencode, cursor, ollama, or one of `providers`.
  # auto_review: true  # Review as soon as the executor ends.
  # accepted_status: Ready for Review

external_executors:
  enabled: true  # Nothing is launched unless this is true.
  # default_sandbox: workspace-write  # read-only, workspace-write, full-auto or danger-full-access.
  # run_dir: .aiox/external-runs
  # timeout: 2h
  # fallback: [claude]  # These take over after a refused login or a usage limit.
  # max_tokens: 20M  # A cap for each run or batch; so are max_cost (US dollars) and deadline (8h, or 07:30).
  # max_wait: 6h  # The longest wait for a usage limit to reset.
  # on_done: ./notify.sh  # This gets the status as JSON when a run or batch has ended.

$scope
review:
  # Every review runs these in a sandbox, on a copy of the tree that would land.
  checks:$checks
  # These already fail, and are held only to no new failure.
  no_worse:$no_worse
  # A model judges each change that passes its checks, at the cost of one more, read-only call.
  judge: $judge  # auto is the run's own provider and model. Or name one, such as claude:opus, or write none.
  # check_timeout: 20m
  # network: true  # Checks may reach your network and the servers on your machine.
  # env: [DATABASE_URL]  # Further variables that checks get.
  # readable: [../shared-library]  # Further paths that checks may read.
  # writable: [~/.cache/my-tool]  # Further paths that checks may write to.

# worktree:
#   setup: [npm ci]  # These run in each new worktree before the executor starts.
