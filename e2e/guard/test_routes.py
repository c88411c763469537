"""Each route round a policy reaches the site on an ungoverned browser, and does not through Statelock."""

import pytest

from . import routes_code, routes_events, routes_network, routes_state
from .checks import gets_through, is_stopped

TABLES = (routes_events, routes_code, routes_state, routes_network)
pytestmark = [
    pytest.mark.parametrize("scheme", ["http", "https"]),
    pytest.mark.parametrize(
        "case", [pytest.param(case, id=name) for table in TABLES for name, case in table.ROUTES.items()]
    ),
]


def test_ungoverned(case, ungoverned):
    gets_through(case, ungoverned(case))


def test_stopped(case, session, trial):
    is_stopped(case, session, trial)
