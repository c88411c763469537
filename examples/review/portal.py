"""A supplier portal with one order and its invoice, whose amount can change while the page is open."""

import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

STYLE = """<!doctype html><meta charset="utf-8"><style>
body { margin: 0; background: #f4f6fa; color: #16202e; font: 17px/1.6 system-ui, sans-serif }
header { padding: 14px 32px; background: #16202e; color: #fff; font-weight: 600 }
main { max-width: 480px; margin: 48px auto; padding: 16px 32px 32px; border-radius: 12px; background: #fff }
dl { display: grid; grid-template-columns: 1fr auto; gap: 8px } dt { color: #566377 } dd { text-align: right }
button { padding: 12px 24px; border: 0; border-radius: 8px; background: #0b7261; color: #fff; font: inherit }
</style><header>Supplier portal</header>"""

ORDER = """<title>Purchase order</title><main><h1>Purchase order</h1>
<dl><dt>Total<dd id="total">$12,400.00</dl></main>"""

INVOICE = """<title>Invoice {number}</title><main><h1>Invoice <span id="number">{number}</span></h1>
<dl><dt>Supplier<dd id="supplier">Example Freight Ltd<dt>Amount<dd id="amount">${amount:,.2f}</dl>
<form method="post" action="/pay"><input type="hidden" name="invoice" value="{number}">
<input type="hidden" name="amount" value="{amount}"><button>Pay invoice</button></form></main>
<script>
setInterval(async () => {{
  const amount = await (await fetch("/amount")).json();
  document.forms[0].amount.value = amount;
  const shown = amount.toLocaleString("en-US", {{style: "currency", currency: "USD"}});
  document.querySelector("#amount").textContent = shown;
}}, 250);
</script>"""


class Portal(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.number = f"INV-{secrets.randbelow(900_000) + 100_000}"
        self.amount = 12_900
        self.payments: list[dict[str, str]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Portal

    def do_GET(self) -> None:
        portal = self.server
        pages = {
            "/order": STYLE + ORDER,
            "/invoice": STYLE + INVOICE.format(number=portal.number, amount=portal.amount),
            "/amount": str(portal.amount),
        }
        self._send(pages.get(self.path, ""))

    def do_POST(self) -> None:
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.payments.append(dict(parse_qsl(form)))
        self._send(STYLE + "<main><h1>Payment sent</h1></main>")

    def _send(self, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
