import pytest

pytest.register_assert_rewrite("e2e.matrix.portal")

from .portal import Portal  # noqa: E402


@pytest.fixture
def portal(site, start_server, tmp_path):
    return Portal(site, start_server, tmp_path)
