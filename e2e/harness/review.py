"""Reviewers of a test server."""

import json
import urllib.request
from dataclasses import dataclass
from typing import Any

from .server import REVIEWERS, Server
from .waiting import eventually


@dataclass(frozen=True)
class Reviewer:
    server: Server
    name: str = REVIEWERS[0]
    # By default slk_NAME.
    key: str | None = None

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        key = self.key or f"slk_{self.name}"
        request = urllib.request.Request(self.server.url + path, data, {"Authorization": f"Bearer {key}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    def reviews(self, status: str = "all") -> Any:
        return self.call(f"/reviews?status={status}")["reviews"]

    def next(self) -> Any:
        return eventually(lambda: self.reviews("pending"), "a review")[0]

    def decide(self, decision: str, comment: str = "") -> Any:
        return self.call(
            f"/reviews/{self.next()['review_id']}/decision", {"decision": decision, "comment": comment}
        )
