"""Each route round a policy reaches the site on an ungoverned browser, and does not through Statelock."""

from . import routes_code, routes_events, routes_network, routes_state
from .checks import gets_through, is_stopped, over_both_schemes

pytestmark = over_both_schemes(
    routes_events.ROUTES | routes_code.ROUTES | routes_state.ROUTES | routes_network.ROUTES
)


def test_ungoverned(case, ungoverned):
    gets_through(case, ungoverned(case))


def test_stopped(case, session, trial):
    is_stopped(case, session, trial)
