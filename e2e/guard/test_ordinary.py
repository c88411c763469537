"""Ordinary behaviour works through Statelock as it does without it."""

import pytest

from .checks import gets_through, passes
from .frameworks import FRAMEWORKS
from .ordinary import ORDINARY

pytestmark = pytest.mark.parametrize(
    "case", [pytest.param(case, id=name) for name, case in (ORDINARY | FRAMEWORKS).items()]
)


def test_ungoverned(case, ungoverned):
    gets_through(case, ungoverned(case))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_passes(case, session, trial):
    passes(case, session, trial)
