"""What signing adds to a governed click. Signing has no switch, so the other contender is a patched build."""

import argparse
import json
import os
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from e2e.harness import REPOSITORY, Site

from . import contenders
from .__main__ import PACES, measure
from .work import WORK

MOST = 1.05

# With these, a running session hashes nothing and signs nothing.
_PATCHES = {
    "internal/evidence/seal.go": ("const signEvery = time.Second", "const signEvery = 24 * time.Hour"),
    "internal/evidence/signed/entry.go": ("return sha256.Sum256(data)", "return Sum{}"),
}


def build_unsigned(folder: Path) -> Path:
    replace = {}
    for name, (old, new) in _PATCHES.items():
        source, patched = (REPOSITORY / name).read_text(), folder / Path(name).name
        if old not in source:
            raise SystemExit(f"{name} no longer has {old!r}; update the patch in bench/signing.py")
        patched.write_text(source.replace(old, new))
        replace[str(REPOSITORY / name)] = str(patched)
    (folder / "overlay.json").write_text(json.dumps({"Replace": replace}))
    binary = folder / "statelock-unsigned"
    command = ["go", "build", "-overlay", str(folder / "overlay.json"), "-o", str(binary), "./cmd/statelock"]
    subprocess.run(command, cwd=REPOSITORY, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    return binary


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench signing", description=__doc__)
    parser.add_argument("--rounds", type=int, default=30, help="turns for each build (default: 30)")
    parser.add_argument("--binary", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    settings = {key: value for key, value in os.environ.items() if key.startswith("STATELOCK_")}
    with ExitStack() as stack:
        # Beside the binary, since /tmp may be in memory, where making evidence durable costs nothing.
        scratch = arguments.binary.parent / "artifacts"
        scratch.mkdir(exist_ok=True)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".bench-", dir=scratch)))
        playwright = stack.enter_context(sync_playwright())
        tabs = {
            name: stack.enter_context(contenders.governed(playwright, binary, folder / name, settings))
            for name, binary in (("signed", arguments.binary), ("unsigned", build_unsigned(folder)))
        }
        sites = {name: stack.enter_context(closing(Site())) for name in tabs}
        work = WORK["click-20"]
        for title, pause in PACES.values():
            samples = measure(work, pause, tabs, arguments.rounds, sites)
            signed, unsigned = (median(samples[name]) * 1000 for name in ("signed", "unsigned"))
            print(
                f"{work.title}, {title}: {signed:.1f} ms signed, {unsigned:.1f} ms unsigned, "
                f"{signed / unsigned:.3f}x (medians of {len(samples['signed'])}; at most {MOST}x: "
                f"{'met' if signed / unsigned <= MOST else 'MISSED'})",
                flush=True,
            )


if __name__ == "__main__":
    main()
