"""The child process in which a server runs Python rules: python -m statelock.policy._host MODULE...

Questions come as lines of JSON on descriptor 3, and replies go out on 4, in any order.
"""

import asyncio
import functools
import importlib
import importlib.metadata
import importlib.util
import json
import os
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from ._context import context_of
from .rules import RULES, Rule, RuleFailure, register_rule

PROTOCOL = 1
QUESTIONS, REPLIES = 3, 4

Message = dict[str, Any]


def import_file(path: Path) -> None:
    if any(getattr(module, "__file__", None) == str(path) for module in list(sys.modules.values())):
        return
    # A file may import those beside it, but hides no installed package.
    sys.path.append(str(path.parent))
    found = None if path.stem in sys.modules or "." in path.stem else importlib.util.find_spec(path.stem)
    name = path.stem if found and found.origin == str(path) else f"statelock_rules_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def load(modules: list[str]) -> Message:
    source = "the entry points"
    try:
        for entry in importlib.metadata.entry_points(group="statelock.rules"):
            source = f"the entry point {entry.name}"
            if isinstance(loaded := entry.load(), type):
                register_rule(loaded)
        for source in modules:
            if source.endswith(".py"):
                import_file(Path(source).resolve())
            else:
                importlib.import_module(source)
    except Exception as error:
        traceback.print_exc()
        return {"error": f"cannot load {source}: {type(error).__name__}: {error}"}
    rules = [
        {
            "name": name,
            "phases": sorted(cls.phases),
            "timeout": cls.check_timeout,
            "reviewable": cls.reviewable,
        }
        for name, cls in RULES.items()
    ]
    return {"protocol": PROTOCOL, "rules": rules}


@functools.cache
def instance(rule: str, options: str) -> Rule:
    return RULES[rule].model_validate(json.loads(options))


def rule_of(question: Message) -> Rule:
    return instance(question["rule"], json.dumps(question["options"]))


def validate(question: Message) -> Message:
    try:
        rule_of(question)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            place = [str(part) for part in fault["loc"]]
            message = f"{'.'.join(place)}: {fault['msg']}" if place else fault["msg"]
            faults.append({"option": place[0] if place else "", "message": message})
        return {"faults": faults}
    return {}


async def check(question: Message) -> Message:
    ctx = context_of(question["facts"], question["actor"])
    result: object = await rule_of(question).check(ctx)
    if result is None:
        return {"passed": True, "read": ctx._read}
    # Neither True nor False may pass for "no failure".
    if not isinstance(result, RuleFailure):
        return {"error": f"it returned {type(result).__name__}, and not None or a RuleFailure"}
    return {
        "passed": False,
        "reason": str(result.reason),
        "evidence": dict(result.evidence or {}),
        "read": ctx._read,
    }


class Host:
    def __init__(self) -> None:
        self.replies = os.fdopen(REPLIES, "wb")
        self.running: dict[int, asyncio.Task[None]] = {}
        self.description: Message = {}

    def listen(self, loop: asyncio.AbstractEventLoop) -> None:
        """Runs in a thread, so that the server's end is noticed even while a rule blocks the loop."""
        try:
            for line in os.fdopen(QUESTIONS, "rb"):
                loop.call_soon_threadsafe(self.take, json.loads(line))
        finally:
            os._exit(0)

    def take(self, question: Message) -> None:
        number = question["id"]
        if question["op"] != "cancel":
            self.running[number] = asyncio.create_task(self.reply(question))
            self.running[number].add_done_callback(lambda _: self.running.pop(number))
        elif task := self.running.get(number):
            task.cancel()

    async def reply(self, question: Message) -> None:
        number = {"id": question["id"]}
        try:
            line = to_json(
                await self.answer(question) | number, inf_nan_mode="strings", serialize_unknown=True
            )
        except (Exception, SystemExit) as error:
            # The agent is told this, and an exception's own words may quote a credential.
            traceback.print_exc()
            line = to_json(
                {"error": f"it raised {type(error).__name__}; the server's log has the cause"} | number
            )
        self.replies.write(line + b"\n")
        self.replies.flush()

    async def answer(self, question: Message) -> Message:
        match question["op"]:
            case "describe":
                return self.description
            case "validate":
                return validate(question)
            case "check":
                return await check(question)
            case _:
                return {}


def main() -> None:
    for descriptor in QUESTIONS, REPLIES:
        os.set_inheritable(descriptor, False)
    loop, host = asyncio.new_event_loop(), Host()
    threading.Thread(target=host.listen, args=(loop,), daemon=True).start()
    host.description = load(sys.argv[1:])
    asyncio.set_event_loop(loop)
    loop.run_forever()


if __name__ == "__main__":
    main()
