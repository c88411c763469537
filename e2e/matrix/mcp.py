"""As much of an MCP host as it takes to call a server's tools."""

import itertools
import json
import os
import subprocess

from e2e.harness.processes import stop


class Host:
    def __init__(self, command, folder, environment):
        self._ids = itertools.count(1)
        self._process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        about = {"name": "test", "version": "0"}
        self._request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=about)
        self._send(method="notifications/initialized")

    def attempt(self, tool, **arguments):
        """Return the text that a model would get, and whether the call failed."""
        result = self._request("tools/call", name=tool, arguments=arguments)
        text = "\n".join(part.get("text", "") for part in result["content"])
        print(f"> {tool} {arguments}\n{text}")
        return text, result.get("isError", False)

    def call(self, tool, **arguments):
        text, failed = self.attempt(tool, **arguments)
        assert not failed, text
        return text

    def close(self):
        self._process.stdin.close()
        stop(self._process)

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self._process.stdin, flush=True)

    def _request(self, method, **params):
        number = next(self._ids)
        self._send(id=number, method=method, params=params)
        for line in self._process.stdout:
            message = json.loads(line)
            if message.get("id") == number and "method" not in message:
                assert "error" not in message, message
                return message["result"]
        raise AssertionError(f"the MCP server exited during {method}")
