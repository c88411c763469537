"""Every kind of field, read from a real page."""

import pytest

from e2e.harness import policy

PAY = "<button id=pay onclick=\"hit('pay')\">Pay</button>"
SHADOW = "<div><template shadowrootmode=open>{}</template></div>".format
HIDDEN = "<p class=a hidden>9</p><p class=a style='opacity: 0'>9</p><p class=a style='position: absolute; left: -9999px'>9</p>"

# name: (the field's definition, a page, what N must be for the field to be 2, a value of N that blocks)
FIELDS = {
    "markup": (None, "<p data-statelock-key=amount>N</p>", "2", "3"),
    "markup value": (None, "<p data-statelock-key=amount data-statelock-value=N>9</p>", "2", "3"),
    "markup in a shadow root": (None, SHADOW("<p data-statelock-key=amount>N</p>"), "2", "3"),
    "key": ("key: total", "<p data-statelock-key=total>N</p>", "2", "3"),
    "selector": ("selector: .a", "<p class=a>N</p><p class=a>2</p>", "2.00", "3"),
    "selector, not markup": (
        "selector: .a",
        "<p class=a data-statelock-key=amount data-statelock-value=2>N",
        "2",
        "3",
    ),
    "selector in a shadow root": ("selector: .a", SHADOW(SHADOW("<p class=a>N</p>")), "2", "3"),
    "missing": ("selector: .a", "<p class=N>2</p>", "a", "b"),
    "input": ("selector: .a", "<input class=a value=N>", "2", "3"),
    "attribute": ("selector: .a, attribute: title", "<p class=a title=N>9</p>", "2", "3"),
    "pattern": (r"selector: .a, pattern: 'owes (\d+)'", "<p class=a>No. 9 owes N now</p>", "2", "3"),
    "URL": (r"from_url: true, pattern: '/invoice/(\d+)'", "N", "2", "3"),
    "frame": (
        "selector: .a, frame: iframe",
        "<p class=a>9</p><iframe srcdoc='<p class=a>N'></iframe>",
        "2",
        "3",
    ),
    "visible": (
        "selector: .a, visible: true",
        HIDDEN + "<p class=a style='margin-top: 3000px'>N</p>",
        "2",
        "3",
    ),
    "count": ("selector: .a, read: count", "<p class=a>x</p>N", "<p class=a>", ""),
    "visible count": (
        "selector: .a, read: count, visible: true",
        HIDDEN + "<p class=a>x</p>N",
        "<p class=a>y",
        "",
    ),
    "length": ("selector: .a, read: length", "<p class=a>N</p>", "né", "abc"),
    "password length": ("selector: .a, read: length", "<input class=a type=password value=N>", "ab", "abc"),
    "password": ("selector: .a", "<input class=a type=N value=2>", "text", "password"),
}


def paying(url):
    return lambda page: (page.goto(url), page.click("#pay"))


@pytest.mark.parametrize("kind", FIELDS)
def test_a_field_decides(site, trial, kind):
    field, html, good, bad = FIELDS[kind]
    fields = f"fields: [{{name: amount, {field}}}]\n" if field else ""
    rules = policy(fields + "pre_conditions: [{assert_compare: {left: amount, op: '==', value: 2}}]")

    def steps(value):
        path = f"/invoice/{value}" if kind == "URL" else "/"
        before, _, after = html.rpartition("N")
        return paying(site.page(path, PAY + before + value + after))

    trial.allowed(rules, steps(good), "/hit/pay")
    trial.blocked(rules, steps(bad), "/hit/pay", "assert_compare")


@pytest.mark.parametrize(
    ("locale", "shown"),
    [
        ("de-DE", "150.000,00&nbsp;€"),
        ("fr-FR", "150&#8239;000,00&nbsp;€"),
        ("de-CH", "CHF 150’000.00"),
        ("en-IN", "₹1,50,000.00"),
    ],
)
def test_a_locale_reads_its_amounts(site, trial, locale, shown):
    def rules(limit):
        return policy(f"""
            fields: [{{name: amount, selector: p, locale: {locale}}}]
            pre_conditions: [{{assert_compare: {{left: amount, op: "<=", value: {limit}}}}}]
        """)

    steps = paying(site.page("/", f"{PAY}<p>{shown}"))
    trial.allowed(rules(150000), steps, "/hit/pay")
    trial.blocked(rules(149999), steps, "/hit/pay", "assert_compare")


def test_an_ambiguous_amount_blocks_without_a_locale(site, trial):
    rules = policy("""
        fields: [{name: amount, selector: p}]
        pre_conditions: [{assert_compare: {left: amount, op: "<=", value: 1000000}}]
    """)
    trial.blocked(rules, paying(site.page("/", f"{PAY}<p>5.000,00 €")), "/hit/pay", "assert_compare")


@pytest.mark.parametrize("where", ["same tab", "another tab"])
def test_a_remembered_value_decides(site, trial, where):
    rules = policy(f"""
        target_url_contains: /erp
        allowed_origins: ["*"]
        fields:
          - {{name: deposit, url_contains: /bank, allowed_origins: ["{site.cross_site_url()}"], selector: p, remember: true}}
          - {{name: invoice, selector: p}}
        pre_conditions: [{{assert_field_equal: {{left: remembered.deposit, right: invoice}}}}]
    """)
    erp = site.page("/erp", f"{PAY}<p>$5,000.00")

    def steps(deposit, bank):
        def run(page):
            site.page("/bank", f"<p>{deposit}")
            page.goto(bank)
            paying(erp)(page if where == "same tab" else page.context.new_page())

        return run

    bank, look_alike = site.cross_site_url("/bank"), site.url("/bank")
    trial.allowed(rules, steps("$5,000.00", bank), "/hit/pay")
    assert (
        "$4,900.00" in trial.blocked(rules, steps("$4,900.00", bank), "/hit/pay", "assert_field_equal").reason
    )
    trial.blocked(rules, steps("$5,000.00", look_alike), "/hit/pay", "assert_field_equal")


@pytest.mark.parametrize(
    "holder", [SHADOW("N"), "<iframe srcdoc='N'></iframe>"], ids=["shadow root", "iframe"]
)
def test_page_text_includes_nested_content(site, trial, holder):
    rules = policy("pre_conditions: [{prohibit_page_text: {values: [On hold]}}]")
    trial.allowed(rules, paying(site.page("/", PAY + holder.replace("N", "Cleared"))), "/hit/pay")
    steps = paying(site.page("/", PAY + holder.replace("N", "ON&nbsp;HO&shy;LD")))
    trial.blocked(rules, steps, "/hit/pay", "prohibit_page_text")


def test_a_policy_governs_only_its_scope(site, trial):
    rules = policy(
        "id: no-paying\ntarget_url_contains: /erp\npre_conditions: [{prohibit_click_text: {values: [Pay]}}]"
    )
    trial.allowed(rules, paying(site.page("/shop", PAY) + "?from=/erp"), "/hit/pay")
    assert (
        trial.blocked(rules, paying(site.page("/erp", PAY)), "/hit/pay", "prohibit_click_text").policy_id
        == "no-paying"
    )
