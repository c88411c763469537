"""The guard: routes round a policy that must fail, and ordinary behaviour that must pass.

`scripts/test e2e e2e/guard -k ungoverned` checks the cases themselves, with no Statelock.
"""
