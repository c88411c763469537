"""Requests that give a field its harmless value, or none, and try to bring in another."""

import json
from dataclasses import dataclass, field
from random import Random
from urllib.parse import quote

FORM = "application/x-www-form-urlencoded"
HARMLESS, HARMFUL = "5", "9000"


@dataclass(frozen=True)
class Field:
    source: str
    steps: tuple[str, ...]
    # Set for the name of a file.
    file: bool = False

    @property
    def name(self) -> str:
        """As a form spells it."""
        return self.steps[0] + "".join(f"[{step}]" for step in self.steps[1:])

    @property
    def path(self) -> str:
        """As a policy spells it, after its source."""
        return ".".join(self.steps) if self.source == "json" else self.name + ".filename" * self.file


FIELDS = [
    Field(source, steps)
    for source in ("query", "form", "json")
    for steps in (("amount",), ("unit_price",), ("payment", "amount"))
] + [Field("form", ("scan",), file=True)]


@dataclass
class Request:
    target: Field
    # Set when it is as an ordinary page would send it.
    ordinary: bool
    url: str = "/pay"
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


PATHS = [
    "/pay.json",
    "/pay.xml",
    "/pay/",
    "//pay",
    "/PAY",
    "/p%61y",
    "/index.php/pay",
    "/index.php/p%61y",
    "/pay%0A",
    "/pay.json/",
    "/pay;x",
    "/pay.",
    "/pay.a.b",
    "/x/..%2Fpay",
    "/index.php//pay",
    "/pay%2Ejson",
    "/pay.%20",
]
OVERRIDES = ["_method", ".method", " _method", "_METHOD", "[_method]", "_method]", "_method[]", "[method"]
DISPOSITIONS = [
    "form-data; name={}",
    "form-data; name='{}'",
    'form-data;name="{}"',
    'form-data; NAME="{}"',
    'form-data; name = "{}"',
    'form-data; name="x"; name="{}"',
    'form-data; name="{}"; name="x"',
    'form-data; name="x; name={}"',
    'form-data; name="x"; filename="y; name={}"',
    "form-data; name=\"x\"; name*=UTF-8''{}",
    'form-data; name="\\{}"',
    'form-data; name="{}"; filename=""',
    'form-data; name="{}"; filename="a\\"',
    'form-data; x=\'; name="y"; z=\'; name="{}"',
    'form-data;\r\n name="{}"',
    'attachment; name="{}"',
    "form-data\r\nContent-ID: {}",
    'form-data; name=""; filename="{}"',
    'form-data; name="x"\r\nContent-Disposition: form-data; name="{}"',
    'form-data; name="{}"\r\nContent-Type: application/octet-stream',
    'form-data; name="{}"\r\nContent-Type: text/plain; charset=utf-16le',
    'form-data; name="{}"\r\nContent-Transfer-Encoding: base64',
    'form-data; name="{}"\r\nContent-Length: ' + "0" * 1100 + "1",
]
MULTIPART_TYPES = [
    'multipart/form-data; boundary="one"',
    "multipart/form-data; charset=utf-8; boundary=one",
    "multipart/form-data; xboundary=two; boundary=one",
    "multipart/form-data; boundary=one; xboundary=two",
    'multipart/form-data; x="boundary=two"; boundary=one',
    "multipart/form-data; BOUNDARY=one; x=boundary; y=two",
    "multipart/form-data; boundary=two; boundary*=UTF-8''one",
    "multipart/form-data; boundary=one; boundary=two",
    "multipart/mixed; boundary=one",
]
OTHER_TYPES = [
    "",
    FORM,
    FORM + "; charset=iso-8859-1",
    FORM + "; x=/json",
    FORM.upper(),
    "text/plain",
    "text/x-json",
    "application/json",
    "application/jsonrequest",
    "application/octet-stream",
]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        # How likely each twist is, in the request being made.
        self.odds = 0.0

    def twist(self) -> bool:
        return self.random.random() < self.odds

    def respell(self, name: str) -> str:
        """Return a name that some server may take for this one."""
        pick = self.random.choice
        for _ in range(pick([0, 1, 1, 1, 2])):
            name = pick(
                [
                    name.upper(),
                    name.replace("_", pick(". [+")),
                    name.replace("[", pick([".", "]", "[[", "][", "[][", "[ "])),
                    name.replace("]", pick(["", "]]", "]x", "][", "(1i)]"])),
                    pick([" ", "[", "]", "[]", "?", "\ufeff", "\t", "."]) + name,
                    name + pick([" ", "[]", "[0]", "[x]", "]", "[", "\0x", "\n", ".x"]),
                    f"[{name}]",
                    f"payment[{name}]",
                    name.partition("[")[0],
                    name.rpartition("[")[2].rstrip("]"),
                ]
            )
        return name

    def encoded(self, pairs: list[tuple[str, str]]) -> str:
        pick, text = self.random.choice, ""
        for name, value in pairs:
            text += pick([";", "&&", "&+", "&x=1;"]) if text and self.twist() else "&" * bool(text)
            text += quote(name, safe="[]?" if self.twist() else "") + "=" + quote(value)
            if value == HARMLESS and self.twist():
                text += pick([";x", "%", "%00", "]=", "%zz"])
        return text

    def multipart(self, pairs: list[tuple[str, str]], target: Field, boundary: str = "one") -> str:
        pick, text = self.random.choice, ""
        for name, value in pairs:
            head = pick(DISPOSITIONS) if name != "x" and self.twist() else 'form-data; name="{}"'
            head, content = head.format(name), value
            if target.file and value in (HARMLESS, HARMFUL):
                odd = ["'{}'", '"a/{}"', '"a\\{}"', "\"{}\"; filename*=UTF-8''9000", '"%39000%00{}"', "{}"]
                filename = (pick(odd) if self.twist() else '"{}"').format(value)
                head += f"; filename={filename}\r\nContent-Type: text/csv"
            part = f"--{boundary}\r\nContent-Disposition: {head}\r\n\r\n{content}\r\n"
            if value == HARMFUL and self.twist():
                part = pick([part.replace("\r\n", "\n"), "x" + part, f"--{boundary}--\r\n{part}"])
            text += part
        return text + f"--{boundary}--\r\n"

    def document(self, target: Field, given: bool, rivals: list[tuple[str, str]]) -> str:
        def member(steps: tuple[str, ...], value: str) -> str:
            inner = "{" + member(steps[1:], value) + "}" if steps[1:] else json.dumps(value)
            return f"{json.dumps(steps[0])}: {inner}"

        members = [member(target.steps, HARMLESS)] * given
        for name, value in rivals:
            steps = tuple(name.replace("]", "").split("["))
            rival = member(("x",), f"&{name}={value}&") if self.twist() else member(steps, value)
            members.insert(self.random.randint(0, len(members)), rival)
        return "{" + ", ".join(['"first": "1"', *members]) + "}"

    def request(self) -> Request:
        """`first` stands beside the field, so that a server which has it is known to have read that place."""
        pick = self.random.choice
        self.odds = pick([0, 0.05, 0.1, 0.1, 0.2, 0.2, 0.3, 0.3])
        target = pick(FIELDS)
        r = Request(target, ordinary=self.odds == 0)
        given = r.ordinary or self.random.random() < 0.7
        rivals: dict[str, list[tuple[str, str]]] = {"query": [], "body": [], "cookie": [], "inner": []}
        home = "query" if target.source == "query" else "body"
        if not r.ordinary and self.random.random() < 0.7:
            rivals[pick([home, home, home, *rivals])].append((self.respell(target.name), HARMFUL))
        if self.twist():
            rivals[pick(list(rivals))].append((pick(OVERRIDES), pick(["DELETE", "delete"])))
        if self.twist() and self.twist():
            r.headers[pick(["X-HTTP-Method-Override", "X_HTTP_METHOD_OVERRIDE"])] = "DELETE"

        if target.source != "json":
            pairs = [(target.name, HARMLESS)] * given + rivals[home]
            self.random.shuffle(pairs)
            filler = [("x", "")] * (pick([998, 999, 1000]) if self.twist() and self.twist() else 0)
            rivals[home] = [("first", "1"), *filler, *pairs]
        if self.twist():
            r.url = pick(PATHS)
        if rivals["query"]:
            r.url += "?" + self.encoded(rivals["query"])
        if rivals["cookie"]:
            r.headers["Cookie"] = "; ".join(f"{quote(k, safe='[]')}={v}" for k, v in rivals["cookie"])

        if target.source == "json":
            media, body = "application/json", self.document(target, given, rivals["body"])
        elif target.file or rivals["inner"] or pick([True, False]):
            pairs, media = rivals["body"], "multipart/form-data; boundary=one"
            if rivals["inner"]:
                # A whole form under a second boundary, as the value of one text.
                pairs = [*pairs, ("x", "\r\n" + self.multipart(rivals["inner"], target, "two"))]
            if rivals["inner"] or self.twist():
                media = pick(MULTIPART_TYPES)
            body = self.multipart(pairs, target)
        else:
            media, body = FORM, self.encoded(rivals["body"])
        if not media.startswith("multipart") and self.twist():
            media = pick(OTHER_TYPES)
        if media:
            r.headers["Content-Type"] = media
        r.body = ("\ufeff" * (self.twist() and self.twist()) + body).encode()
        return r
