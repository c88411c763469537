"""Reading the evidence that a session left on disk."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Evidence:
    folder: Path

    def action(self, sequence: int) -> Path:
        return self.folder / f"action-{sequence:04d}"

    def record(self, sequence: int) -> Any:
        return json.loads((self.action(sequence) / "context.json").read_bytes())

    def records(self, **params: Any) -> list[Any]:
        """Return the records in order, or only those whose command had these parameters."""
        every = (json.loads(path.read_bytes()) for path in sorted(self.folder.glob("action-*/context.json")))
        return [record for record in every if params.items() <= (record["context"]["params"] or {}).items()]

    def network(self) -> list[Any]:
        return [json.loads(line) for line in (self.folder / "network.jsonl").read_bytes().splitlines()]

    def files_holding(self, text: str) -> list[Path]:
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return [path for path in files if text.encode() in path.read_bytes()]
