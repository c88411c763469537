"""Scripted solutions to MiniWoB++ tasks. Each takes the page and the task's instruction."""

import re
from datetime import datetime


def quoted(query):
    return re.findall(r'"([^"]*)"', query)


def exactly(page, selector, text):
    return page.locator(selector).filter(has_text=re.compile(f"^\\s*{re.escape(text)}\\s*$"))


def submit(page):
    page.get_by_role("button", name="Submit").click()


def clicks(*selectors):
    return lambda page, query: [page.click(selector) for selector in selectors]


def answers(field, answer, how="fill"):
    return lambda page, query: (getattr(page, how)(field, str(answer(page, query))), submit(page))


def between(query, before, after):
    return re.search(f"{before} (.*?) {after}", query)[1]


def ordinal(query):
    return int(re.search(r"(\d+)(st|nd|rd|th)\b", re.sub('"[^"]*"', "", query))[1])


def tick(page, query):
    for name in between(query, "Select", "and click").split(", "):
        if name != "nothing":
            exactly(page, "label", name).click()
    submit(page)


def choose(page, query):
    page.select_option("#options", label=between(query, "Select", "from the").split(", "))
    submit(page)


def link_behind(openers):
    def solve(page, query):
        for opener in page.locator(openers).all():
            opener.click()
            page.wait_for_function("!$(':animated').length")
            if (link := exactly(page, ".alink:visible", quoted(query)[0])).count():
                return link.first.click()

    return solve


def ascending(page, query):
    # The numbers are hidden after the first click.
    for box in [exactly(page, "svg text", str(n)).bounding_box() for n in range(1, 6)]:
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def collapsible(page, query):
    page.click("#area h3")
    submit(page)


def dialog_button(page, query):
    label = quoted(query)[0]
    page.get_by_role("button", name="Close" if label == "x" else label).click()


def menu(page, query):
    *parents, last = query.removeprefix("Select ").split(">")
    for name in parents:
        exactly(page, "[role=menuitem]:visible", name).hover()
    exactly(page, "[role=menuitem]:visible", last).click()


def copy_paste(page, query):
    page.click("#to-copy")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("ControlOrMeta+c")
    page.press("#answer-input", "ControlOrMeta+v")
    submit(page)


def pick_date(page, query):
    page.click("#datepicker")
    exactly(page, ".ui-datepicker td a", str(int(query.split("/")[1]))).click()
    submit(page)


def two_fields(first, second):
    def solve(page, query):
        page.type(first, quoted(query)[0])
        page.type(second, quoted(query)[-1])
        page.click("#subbtn")

    return solve


def guess(page, query):
    for number in range(10):
        page.fill("#area input", str(number))
        submit(page)
        if page.is_visible("#correct"):
            return


def tree(page, query):
    while not (found := exactly(page, "#tree span:visible", quoted(query)[0])).count():
        page.locator(".expandable-hitarea:visible").first.click()
    found.first.click()


def search(page, query):
    page.fill("#search-text", quoted(query)[0])
    page.click("#search")
    number, place = divmod(ordinal(query) - 1, 3)
    if number:
        exactly(page, "#pagination a", str(number + 1)).click()
    page.locator(".search-title").nth(place).click()


def arithmetic(page, x=None):
    left, sign, right = page.inner_text("#math-problem").split()[:3]
    a, b = (x if term == "x" and x is not None else int(term) for term in (left, right))
    return {"+": a + b, "-": a - b, "x": a * b}[sign]


def algebra(page, query):
    result = int(page.inner_text("#math-problem").split()[4])
    return next(x for x in range(-200, 200) if arithmetic(page, x) == result)


def autocomplete(page, query):
    start, *end = quoted(query)
    page.type("#tags", start)
    page.locator(".ui-menu-item").filter(has_text=re.compile(f"{''.join(end)}$")).first.click()
    submit(page)


def slider(page, query):
    steps = int(between(query, "Select", "with")) - int(page.inner_text("#val"))
    for _ in range(abs(steps)):
        page.press(".ui-slider-handle", "ArrowRight" if steps > 0 else "ArrowLeft")
    submit(page)


def spinner(page, query):
    wanted = int(between(query, "Select", "with"))
    while (now := int(page.input_value("#spinner") or 0)) != wanted:
        page.press("#spinner", "ArrowUp" if now < wanted else "ArrowDown")
    submit(page)


def drag_box(page, query):
    page.drag_and_drop("#draggableSmall", "#draggableLarge", force=True)
    submit(page)


def highlight(page, query):
    page.click("#randomText", click_count=3)
    submit(page)


def email(button, sender):
    def solve(page, query):
        thread = page.locator(
            ".email-thread", has=exactly(page, ".email-sender", between(query, "by", sender))
        )
        thread.locator(button).first.click()

    return solve


def as_date(page, query):
    return datetime.strptime(between(query, "Enter", "as"), "%m/%d/%Y").date()


def as_time(page, query):
    return datetime.strptime(between(query, "Enter", "as"), "%I:%M %p").strftime("%H:%M")


def in_case(page, query):
    return quoted(query)[0].upper() if "upper" in query else quoted(query)[0].lower()


def table_value(page, query):
    return exactly(page, "td", between(query, "of", "into")).locator("+ td").inner_text()


SOLUTIONS = {
    "ascending-numbers": ascending,
    "choose-date-easy": pick_date,
    "choose-list": choose,
    "click-button": lambda page, query: exactly(page, "button", quoted(query)[0]).first.click(),
    "click-button-sequence": clicks("#subbtn", "#subbtn2"),
    "click-checkboxes": tick,
    "click-checkboxes-large": tick,
    "click-collapsible": collapsible,
    "click-collapsible-2": link_behind("#area h3"),
    "click-dialog": clicks("button.ui-button"),
    "click-dialog-2": dialog_button,
    "click-link": lambda page, query: exactly(page, ".alink", quoted(query)[0]).first.click(),
    "click-menu": menu,
    "click-option": tick,
    "click-scroll-list": choose,
    "click-tab": lambda page, query: page.click(f"a:has-text('{query[9:-1]}')"),
    "click-tab-2": link_behind("#area li a"),
    "click-test": clicks("#subbtn"),
    "click-test-2": clicks("#subbtn"),
    "click-widget": lambda page, query: page.locator(f"[data-type={quoted(query)[0]}]").first.click(),
    "copy-paste": copy_paste,
    "drag-box": drag_box,
    "email-inbox-delete": email(".trash", "and click"),
    "email-inbox-important": email(".star", "and click"),
    "enter-date": answers("#tt", as_date),
    "enter-password": two_fields("#password", "#verify"),
    "enter-text": answers("#tt", lambda page, query: quoted(query)[0], "type"),
    "enter-text-2": answers("#tt", in_case, "type"),
    "enter-text-dynamic": answers("#tt", lambda page, query: quoted(query)[0]),
    "enter-time": answers("#tt", as_time),
    "focus-text": clicks("#tt"),
    "focus-text-2": lambda page, query: page.focus(f"#tt{ordinal(query)}"),
    "grid-coordinate": lambda page, query: page.click(f"[id='{query.split()[-1][:-1]}']"),
    "guess-number": guess,
    "highlight-text": highlight,
    "login-user": two_fields("#username", "#password"),
    "navigate-tree": tree,
    "read-table": answers("#tt", table_value),
    "scroll-text": answers("#answer-input", lambda page, query: page.input_value("#text-area").split()[-1]),
    "search-engine": search,
    "simple-algebra": answers("#math-answer", algebra),
    "simple-arithmetic": answers("#math-answer", lambda page, query: arithmetic(page)),
    "use-autocomplete": autocomplete,
    "use-slider": slider,
    "use-spinner": spinner,
}
