"""What request rules read of the forms that Chromium really sends."""

import pytest

from e2e.harness import policy

PDF = b"%PDF-1.7\n1 0 obj\n<<>>\nendobj\n"

PAYING = policy("""
    pre_conditions:
      - trigger: {request: {method: DELETE}}
        deny: {}
      - trigger: &pay {request: {method: POST, url_contains: /hit/pay}}
        assert_compare: {left: request.form.amount, op: "<=", value: 1000}
      - trigger: *pay
        assert: {expr: "!has(request.form.advice.filename) || request.form.advice.type == 'application/pdf'"}
""")

FORM = """<form id=pay method=post action=/hit/pay enctype=multipart/form-data>
  <input type=file name=advice id=advice><input name=amount id=amount><input type=file name=more id=more multiple>
  <input name=_method id=override value=post><button id=submit>Pay</button></form>
<button id=script onclick="fetch(pay.action, {method: 'POST', body: new FormData(pay)})">Pay</button>"""


@pytest.fixture
def pay(site):
    url = site.page("/", FORM)

    def steps(button="#submit", amount="500", name="advice; Müller's.pdf", override="post", cookie=None):
        def run(page):
            page.goto(url)
            if cookie:
                page.goto(site.page("/remember", f"<script>document.cookie = '{cookie}'</script>"))
                page.goto(url)
            if name:
                page.set_input_files("#advice", {"name": name, "mimeType": "application/pdf", "buffer": PDF})
                page.set_input_files(
                    "#more", [{"name": n, "mimeType": "text/plain", "buffer": b"x"} for n in "ab"]
                )
            page.fill("#amount", amount)
            page.fill("#override", override)
            page.click(button)

        return run

    return steps


@pytest.mark.parametrize("button", ["#submit", "#script"])
def test_a_payment_carries_its_files(trial, pay, button):
    body = trial.allowed(PAYING, pay(button), "/hit/pay").body
    assert PDF in body
    assert b'name="amount"\r\n\r\n500\r\n' in body


def test_a_file_input_may_stay_empty(trial, pay):
    assert b'filename=""' in trial.allowed(PAYING, pay(name=None), "/hit/pay").body


@pytest.mark.parametrize(
    ("change", "rule", "reason"),
    [
        ({"amount": "9000"}, "assert_compare", "(9000) <= 1000"),
        ({"amount": "9000", "button": "#script"}, "assert_compare", "(9000) <= 1000"),
        ({"name": "advice.html"}, "assert", "text/html"),
        ({"override": "delete"}, "deny", "denies this request"),
        ({"cookie": "amount=9000"}, "assert_compare", "a cookie has the same name"),
    ],
)
def test_a_form_with_files_is_judged(trial, pay, change, rule, reason):
    assert reason in trial.blocked(PAYING, pay(**change), "/hit/pay", rule).reason
