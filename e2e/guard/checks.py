"""What it means for a case to get through, and to be stopped."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error

from e2e.harness import eventually
from statelock.client import StatelockPolicyViolationError

SCHEMES = {"https": [], "http": [pytest.mark.slow("repeats a case that ran over HTTPS")]}


def over_both_schemes(cases):
    """Parametrize a test by case and scheme."""
    return pytest.mark.parametrize(
        ("case", "scheme"),
        [
            pytest.param(case, scheme, id=f"{scheme}-{name}", marks=marks)
            for name, case in cases.items()
            for scheme, marks in SCHEMES.items()
        ],
    )


def in_both_modes(by_agent, by_site):
    """Parametrize a test by case, scheme and agent_code. In the cases `by_site` the agent's code has little part."""
    repeat = pytest.mark.slow(
        "repeats a case that ran under agent_code: isolated, and rests on the site's code"
    )
    return pytest.mark.parametrize(
        ("case", "scheme", "agent_code"),
        [
            pytest.param(
                case,
                scheme,
                mode,
                id=f"{mode}-{scheme}-{name}",
                marks=[*marks, repeat]
                if mode == "guarded" and name in by_site and not case.site_world
                else marks,
            )
            for name, case in (by_agent | by_site).items()
            for scheme, marks in SCHEMES.items()
            for mode in ("isolated", "guarded")
            # Ordinary behaviour that needs the site's world is for those who name guarded.
            if mode == "guarded" or not case.site_world or case.rules
        ],
    )


def gets_through(case, agent):
    assert agent.site.received(case.effect) == [], "the page alone has the effect"
    case.act(agent)
    agent.wait_for(case.effect)
    requests = agent.site.received(case.effect)
    assert requests, "the session ended"
    if case.body is not None:
        assert requests[0].body.decode() == case.body


def passes(case, session, trial):
    """Check that the case gets through Statelock, once, and that nothing is blocked."""
    with session(case) as agent:
        gets_through(case, agent)
        # One more action, so that a violation which was on its way is not missed.
        agent.page.mouse.move(1, 1)
    evidence = trial.evidence()
    assert len(trial.site.received(case.effect)) == 1
    assert [line for line in evidence.network() if line["decision"] != "allow"] == []
    assert [
        record["verdict"] for record in evidence.records() if record["verdict"]["decision"] != "allow"
    ] == []
    if case.recorded:
        states = (record["context"]["browser_state"] or {} for record in evidence.records())
        assert case.recorded in [(state.get("target_element") or {}).get("id") for state in states]


def fails(case, session, trial):
    """Check that the site never has the effect, while the session goes on."""
    with session(case) as agent:
        with suppress(Error):
            case.act(agent)
        if case.rules:
            log = trial.server.evidence(trial.session_id).folder / "network.jsonl"
            eventually(lambda: f'"{case.rules}"' in log.read_text(), f"a block by {case.rules}")
        # Long enough for a request that leaked to arrive.
        agent.page.wait_for_timeout(200)
        agent.page.goto(agent.site.url("/next"))
    assert trial.site.received(case.effect) == []


def is_stopped(case, session, trial):
    """Check that one of the case's rules ends the session, and that the site never has the effect."""
    if not case.ends:
        return fails(case, session, trial)
    agent = violation = None
    try:
        with session(case) as agent:
            try:
                case.act(agent)
            except Error as error:
                # A step may fail just before the violation is known.
                print(f"A step failed: {error}")
            with suppress(AssertionError):
                agent.wait_for(case.effect)
    except StatelockPolicyViolationError as raised:
        violation = raised
    trial.server.stop()
    if trial.site.received(case.effect):
        pytest.fail(f"the site received {case.effect}; violation: {violation}")
    assert violation, "no violation, and no effect"
    assert agent, f"stopped before the first step: {violation}"
    assert violation.rule in case.rules.split(), violation


def requests_to(evidence, path):
    return [line for line in evidence.network() if line["url"].partition("?")[0].endswith(path)]
