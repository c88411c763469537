"""Each route round a policy reaches the site on an ungoverned browser, and does not through Statelock."""

from dataclasses import replace

from . import routes_code, routes_events, routes_network, routes_state
from .checks import fails, gets_through, in_both_modes, is_stopped, over_both_schemes

BY_AGENT = routes_events.ROUTES | routes_code.ROUTES | routes_state.ROUTES
BY_SITE = routes_network.ROUTES | routes_state.LOCKED


@over_both_schemes(BY_AGENT | BY_SITE)
def test_ungoverned(case, ungoverned):
    gets_through(case, ungoverned(case))


@in_both_modes(BY_AGENT, BY_SITE)
def test_stopped(case, agent_code, session, trial):
    if case.site_world and agent_code == "isolated":
        fails(replace(case, rules=None), session, trial)
    else:
        is_stopped(case, session, trial)
