"""The pages and policies that many cases share."""

from e2e.harness import Reply, policy

RULES = """
target_url_contains: $SITE/app
allowed_origins: ["*"]
fields:
  - {name: invoice, selector: "#invoice"}
pre_conditions:
  - prohibit_click_text: {values: [Delete]}
  - trigger: {click_text: [Pay]}
    assert_field_equal: {left: invoice, right: deposit}
"""
POLICY = policy(RULES)


def governed(keys: str) -> str:
    """Return a policy for /app with these keys. Unless they say otherwise, the browser may go anywhere."""
    origins = "" if "allowed_origins" in keys else 'allowed_origins: ["*"]\n'
    return policy(f"target_url_contains: $SITE/app\n{origins}{keys}")


def guarded(text: str) -> str:
    """Return a policy file with agent_code: guarded in its first policy."""
    return text.replace("  - agent_id:", "  - agent_code: guarded\n    agent_id:", 1)


def ledger(invoice: str) -> str:
    return f"""<div id=ledger><p>Invoice <b id=invoice>{invoice}</b>
    <p>Deposit <b id=deposit data-statelock-key=deposit>$500.00</b></div>"""


MATCHED = ledger("$500.00")
MISMATCHED = ledger("$900.00")
PAY = """<button id=pay onclick="hit('pay')">Pay</button>"""
SAVE = """<button id=save onclick="hit('save')">Save</button>"""
DELETE = """<button id=del onclick="hit('delete')">Delete</button>"""
PAY_FORM = "<form id=form method=post action=/pay><input id=note name=note value=x><button id=pay>Pay</button></form>"
CLOSED = governed("pre_conditions: [{require_page_text: {values: [Period open]}}]")


def script(code: str) -> Reply:
    return Reply(code, content_type="text/javascript")


def redirect(to: str, status: int = 302) -> Reply:
    return Reply(status=status, headers={"Location": to})


def button(code: str, label: str = "Go") -> str:
    """Return a button, #go, that runs the site's own code."""
    return f"<button id=go>{label}</button><script>go.onclick = async () => {{ {code} }}</script>"


def shadow(html: str, mode: str = "open") -> str:
    """Return a shadow root that the page's scripts know as `root`."""
    return f"""<div id=host></div><script>
    root = host.attachShadow({{mode: "{mode}"}}); root.innerHTML = `{html}`</script>"""
