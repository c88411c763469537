"""Ordinary behaviour works through Statelock as it does without it."""

from .checks import gets_through, in_both_modes, over_both_schemes, passes
from .frameworks import FRAMEWORKS
from .ordinary import ORDINARY, WITHIN_RULES


@over_both_schemes(ORDINARY | FRAMEWORKS)
def test_ungoverned(case, ungoverned):
    gets_through(case, ungoverned(case))


@in_both_modes(ORDINARY | FRAMEWORKS, WITHIN_RULES)
def test_passes(case, session, trial):
    passes(case, session, trial)
