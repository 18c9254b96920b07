# aiox-delegate's settings. `aiox-delegate doctor` shows each value and where it came from.

dev:
  execution_mode: delegate  # delegate: orchestrators hand work over by habit. native: only when asked.
  # delegate_to: codex  # codex, claude, gemini, copilot, opencode, cursor, ollama, or one of `providers`.
  # auto_review: true  # Review as soon as the executor ends.
  # accepted_status: Ready for Review

external_executors:
  enabled: true  # The gate: nothing is launched without it.
  # default_sandbox: workspace-write  # read-only, workspace-write, full-auto or danger-full-access.
  # run_dir: .aiox/external-runs
  # timeout: 2h
  # fallback: [claude]  # Tried in turn after an authentication or quota failure.

$scope
review:
  # Every review runs these, confined, on the executor's code.
  checks:$checks
  # check_timeout: 20m
  # writable: [~/.cache/my-tool]  # Further paths that checks may write to.
  # env: [NPM_TOKEN]  # Secret-looking variables that checks may see.
  # judge: claude  # A second, read-only run judges the criteria.

# worktree:
#   setup: [npm ci]  # Run in each new worktree before the executor starts.
