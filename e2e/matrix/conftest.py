import pytest

pytest.register_assert_rewrite("e2e.matrix.portal")

from .portal import Portal  # noqa: E402


@pytest.fixture(params=["default", "free"])
def portal(request, site, start_server, tmp_path):
    """Each row runs under the default mode, and under agent_code: free."""
    return Portal(site, start_server, tmp_path, free=request.param == "free")
