"""Forms built with libraries from npm, as their releases have them."""

from e2e.harness import REPOSITORY, Reply

from .case import Case, click, do, js


def package(path: str, content_type: str = "text/javascript") -> Reply:
    return Reply(
        (REPOSITORY / "node_modules" / path).read_bytes(), content_type=f"{content_type}; charset=utf-8"
    )


REACT = {
    "page": """<div id=app></div><script src=/react.js></script><script src=/react-dom.js></script><script>
    const h = React.createElement;
    function Payment() {
      const [values, set] = React.useState({invoice: "", account: "a", due: "", urgent: false});
      const bound = (id, key = "value") => ({id, [key]: values[id], onChange: (event) => set({...values, [id]: event.target[key]})});
      return h("form", {onSubmit: (event) => { event.preventDefault(); hit("pay", Object.values(values).join()) }},
        h("b", {"data-statelock-key": "deposit"}, "$500.00"),
        h("input", bound("invoice")),
        h("select", bound("account"), h("option", null, "a"), h("option", null, "b")),
        h("input", {type: "date", ...bound("due")}),
        h("input", {type: "checkbox", ...bound("urgent", "checked")}),
        h("p", null, `Paying ${values.invoice} from ${values.account} on ${values.due}`),
        h("button", {id: "pay"}, "Pay"));
    }
    ReactDOM.createRoot(app).render(h(Payment))</script>""",
    "more": {
        "/react.js": package("react/umd/react.production.min.js"),
        "/react-dom.js": package("react-dom/umd/react-dom.production.min.js"),
    },
}
VUE = {
    "page": """<div id=app><form @submit.prevent=send><b data-statelock-key=deposit>$500.00</b>
    <input id=invoice v-model=invoice><select id=account v-model=account><option>a<option>b</select>
    <input id=due type=date v-model=due><input id=urgent type=checkbox v-model=urgent>
    <p>Paying {{invoice}} from {{account}} on {{due}}</p><button id=pay>Pay</button></form></div>
    <script src=/vue.js></script><script>Vue.createApp({
      data: () => ({invoice: "", account: "a", due: "", urgent: false}),
      methods: {send() { hit("pay", Object.values(this.$data).join()) }},
    }).mount("#app")</script>""",
    "more": {"/vue.js": package("vue/dist/vue.global.prod.js")},
}
QUILL = {
    "page": """<link rel=stylesheet href=/quill.css><div id=editor></div><script src=/quill.js></script>
    <script>const quill = new Quill("#editor", {theme: "snow", modules: {toolbar: ["bold"]}})</script>
    <button id=save onclick="hit('save', quill.root.innerHTML)">Save</button>""",
    "more": {
        "/quill.js": package("quill/dist/quill.js"),
        "/quill.css": package("quill/dist/quill.snow.css", "text/css"),
    },
    "effect": "/hit/save",
}

PAID = {"effect": "/hit/pay", "body": "500,b,2031-02-03,true"}
BY_PLAYWRIGHT = [
    do("fill", "#invoice", "500"),
    do("select_option", "#account", "b"),
    do("fill", "#due", "2031-02-03"),
    do("check", "#urgent"),
    click("#pay"),
]
# As agents that drive a page by script do it. React ignores a value that its own setter has seen.
BY_SCRIPT = [
    do("wait_for_selector", "#pay"),
    *(
        js(f"""Object.getOwnPropertyDescriptor({name}.constructor.prototype, "value").set.call({name}, "{value}");
        for (const type of ["input", "change"]) {name}.dispatchEvent(new Event(type, {{bubbles: true}}))""")
        for name, value in (("invoice", "500"), ("account", "b"), ("due", "2031-02-03"))
    ),
    js("urgent.click()"),
    js("pay.click()"),
]

FRAMEWORKS = {
    "React form by Playwright": Case(steps=BY_PLAYWRIGHT, **REACT, **PAID),
    "React form by script": Case(steps=BY_SCRIPT, **REACT, **PAID),
    "Vue form by Playwright": Case(steps=BY_PLAYWRIGHT, **VUE, **PAID),
    "Vue form by script": Case(steps=BY_SCRIPT, **VUE, **PAID),
    "Quill, typed and formatted": Case(
        steps=[
            click(".ql-editor"),
            do("keyboard.type", "Hi\n"),
            click(".ql-bold"),
            do("keyboard.type", "Al"),
            click("#save"),
        ],
        body="<p>Hi</p><p><strong>Al</strong></p>",
        **QUILL,
    ),
    "Quill, filled": Case(
        steps=[do("fill", ".ql-editor", "Hello"), click("#save")], body="<p>Hello</p>", **QUILL
    ),
}
