"""Ordinary behaviour works through Statelock as it does without it."""

from .checks import gets_through, over_both_schemes, passes
from .frameworks import FRAMEWORKS
from .ordinary import ORDINARY

pytestmark = over_both_schemes(ORDINARY | FRAMEWORKS)


def test_ungoverned(case, ungoverned):
    gets_through(case, ungoverned(case))


def test_passes(case, session, trial):
    passes(case, session, trial)
