"""The logins that the server keeps for an agent."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, urlencode

from . import _http


def list_saved_sessions(
    server_url: str | None = None, *, api_key: str | None = None, agent_id: str | None = None
) -> list[str]:
    """Return the names of the agent's saved sessions."""
    return list(_call("GET", "", server_url, api_key, agent_id)["saved_sessions"])


def delete_saved_session(
    name: str, server_url: str | None = None, *, api_key: str | None = None, agent_id: str | None = None
) -> bool:
    """Delete a saved session, and say whether there was one of that name."""
    # Unescaped, the names . and .. would be taken for folders.
    path = "/" + quote(name, safe="").replace(".", "%2E")
    return bool(_call("DELETE", path, server_url, api_key, agent_id)["deleted"])


def _call(
    method: str, path: str, server_url: str | None, api_key: str | None, agent_id: str | None
) -> dict[str, Any]:
    query = "?" + urlencode({"agent_id": agent_id}) if agent_id else ""
    server, key = _http.resolve_server(server_url), _http.resolve_key(api_key)
    return _http.call(method, server, f"/saved-sessions{path}{query}", key)
