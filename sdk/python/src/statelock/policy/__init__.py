"""Custom rules, which a Statelock server runs in a child process. See `statelock.policy.rules`."""
