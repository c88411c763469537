package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

const origin = "https://erp.example.com"

// sent reads a request such as "POST /pay?x=1 amount=5". A body that starts with { or [ is JSON.
func sent(text string) policy.Request {
	parts := append(strings.SplitN(text, " ", 3), "")
	r := policy.Request{Method: parts[0], URL: origin + parts[1], Headers: map[string]string{}, Body: []byte(parts[2])}
	if strings.HasPrefix(parts[2], "{") || strings.HasPrefix(parts[2], "[") {
		r.Headers["Content-Type"] = "application/json"
	} else if parts[2] != "" {
		r.Headers["Content-Type"] = "application/x-www-form-urlencoded"
	}
	return r
}

func listing(t testing.TB, keys string) *policy.Agent {
	t.Helper()
	return agent(t, strings.ReplaceAll(keys, "$", origin))
}

func expectAll(t *testing.T, a *policy.Agent, cases map[string]string) {
	t.Helper()
	for request, want := range cases {
		expect(t, request, counted(t, new(policy.Ledger), a.Request(sent(request), nowhere, nil), nil), want)
	}
}

const (
	unlisted = "no operation lists it"
	respelt  = "a server may take it for the operation"
	tooMuch  = "<= 1000 is false"
)

func TestOnlyListedWritesLeave(t *testing.T) {
	expectAll(t, listing(t, `operations: [
		{name: pay, request: {method: POST, url: "$/invoices/{invoice:int}/pay"}, query: [next],
			parameters: [csrf_token, amount, invoice, "line_set-*-note", "ids[]", "meta.**", "lines.*.sum", currency: [EUR, USD]]},
		{name: save, request: {method: [POST, PUT], url: "$/notes/{note}"}},
		{name: upload, request: {method: PUT, url: "$/files/**"}, parameters: any},
		{name: draft, request: {method: POST, url: "$/index.php"}, query: [rest_route: "/posts/{id:int}"], parameters: [id, title]},
		{name: log_out, request: {method: GET, url: "$/logout"}, query: [_wpnonce]}]`), map[string]string{
		"POST /invoices/7/pay?next=/ amount=5&currency=EUR&line_set-0-note=x&ids[]=1&ids[]=2&meta[a][b]=c": allowed,
		`POST /invoices/7/pay {"amount": 5, "meta": {}, "lines": [{"sum": 1}, {}]}`:                        allowed,
		"POST /invoices/7/pay":           allowed,
		"POST /invoices/7/pay invoice=7": allowed,
		"PUT /notes/caf%C3%A9":           allowed,
		"POST /notes/a?_method=PUT":      `add "_method" to "query"`,
		"PUT /files/a/b.txt any thing":   allowed,
		"GET /anything?at=all":           allowed,
		"GET /logout?_wpnonce=1":         allowed,
		"HEAD /logout?_wpnonce=1":        allowed,

		"POST /index.php?rest_route=%2Fposts%2F7 title=x":                    allowed,
		"POST /index.php?rest_route=/posts/7 id=8":                           "a parameter of that name has another value",
		"POST /index.php?rest_route=/users/7":                                `needs "rest_route" in the query`,
		"POST /index.php rest_route=/posts/7":                                `needs "rest_route" in the query`,
		"POST /index.php?rest_route=/posts/7&rest_route=/users/1":            `needs "rest_route" in the query`,
		"POST /index.php?rest_route=/posts/7&rest.route=/users/1":            `needs "rest_route" in the query`,
		"POST /invoices/7/pay amount=5&line_set-0-DELETE=on":                 `add "line_set-0-DELETE" to "parameters"`,
		"POST /invoices/7/pay?amount=5":                                      `add "amount" to "query"`,
		"POST /invoices/7/pay next=/":                                        `add "next" to "parameters"`,
		"POST /invoices/7/pay Amount=5":                                      `add "Amount"`,
		"POST /invoices/7/pay amount[]=5":                                    `add "amount."`,
		"POST /invoices/7/pay line_set-0.x-note=5":                           "does not list its parameter",
		"POST /invoices/7/pay line_set-0-DELETE%00-note=on":                  "does not list its parameter",
		"POST /invoices/7/pay line_set-[x]-note=on":                          "does not list its parameter",
		"POST /invoices/7/pay amount=5;status=paid":                          "a part of another value",
		`POST /invoices/7/pay {"amount": {"status": "paid"}}`:                `add "amount.status"`,
		`POST /invoices/7/pay {"lines": [{"sum": 1, "delete": null}]}`:       `add "lines.0.delete"`,
		`POST /invoices/7/pay {"status": []}`:                                `add "status"`,
		`POST /invoices/7/pay {"amount": 5`:                                  "cannot check its names",
		"POST /invoices/7/pay currency=RUB":                                  `pins "currency"`,
		"POST /invoices/7/pay currency=eur":                                  `pins "currency"`,
		"POST /invoices/7/pay currency=EUR&currency=RUB":                     `pins "currency"`,
		"POST /invoices/7/pay invoice=8":                                     "a parameter of that name has another value",
		"POST /invoices/7/pay _method=DELETE":                                `add "DELETE" to "method"`,
		"DELETE /invoices/7/pay":                                             `add "DELETE" to "method"`,
		"POST /invoices/7/delete?why=x confirm=1":                            `- {name: NAME, request: {method: [POST], url: "` + origin + `/invoices/7/delete"}, query: ["why"], parameters: ["confirm"]}`,
		"GET /post.php?action=trash&_wpnonce=1":                              `its query has the token "_wpnonce"`,
		"GET /anything?_method=DELETE":                                       unlisted,
		"POST /invoices/007/pay":                                             unlisted,
		"POST /invoices/7-a/pay":                                             unlisted,
		"POST /invoices/7/pay/":                                              unlisted,
		"POST /Invoices/7/pay":                                               unlisted,
		"POST /invoices/7/pay/now":                                           unlisted,
		"PUT /notes/a%2Fb":                                                   unlisted,
		"PUT /notes/a%252Fb":                                                 unlisted,
		"PUT /notes/a;b":                                                     unlisted,
		"PUT /notes/%2e%2e":                                                  unlisted,
		"PUT /notes/":                                                        unlisted,
		"PUT /files/..%2Fadmin":                                              unlisted,
		"PUT /filesystem":                                                    unlisted,
		`POST /invoices/7/pay [{"method": "a", "amount": 5}, {"amount": 5}]`: `add "method"`,
	})
}

func TestTheSuggestedLineAllowsThatCallAndNoOther(t *testing.T) {
	const listed = `{name: draft, request: {method: POST, url: "$/index.php"}, query: [rest_route: /posts]}`
	for wanted, other := range map[string]string{
		`POST /rpc {"method": "read", "id": 1}`:     `POST /rpc {"method": "delete", "id": 1}`,
		`POST /rpc [{"method": "it's", "id": 1}]`:   `POST /rpc [{"method": "delete", "id": 1}]`,
		`POST /ajax action=approve&id=1`:            `POST /ajax action=trash&id=1`,
		`GET /edit?action=approve&_wpnonce=1`:       `GET /edit?action=trash&_wpnonce=1`,
		`POST /index.php?rest_route=/media`:         `POST /index.php?rest_route=/users`,
		`POST /gql {"query": "mutation {a(id:1)}"}`: `POST /gql {"query": "mutation {b(id:1)}"}`,
	} {
		_, line, _ := strings.Cut(listing(t, "operations: ["+listed+"]").Request(sent(wanted), nowhere, nil).Reason, `"operations": - `)
		a := listing(t, "operations: ["+listed+", "+line+"]")
		if v := a.Request(sent(wanted), nowhere, nil); !v.Allowed || a.Request(sent(other), nowhere, nil).Allowed {
			t.Errorf("%s: with %s: %s", wanted, line, v.Reason)
		}
	}
}

func TestBodiesThatAreNotWhatTheyClaim(t *testing.T) {
	a := listing(t, `operations: [{name: pay, request: {method: POST, url: "$/pay"}, parameters: [amount]},
		{name: upload, request: {method: POST, url: "$/upload"}, parameters: any}]`)
	for name, c := range map[string]struct {
		request policy.Request
		want    string
	}{
		"JSON called a form":       {form(`{"amount": "5"}`), allowed},
		"a form hidden in that":    {form(`{"amount": "5&status=paid&"}`), "a part of another value"},
		"a form called text":       {post(erp, "text/plain", "status=paid"), "no form and no JSON"},
		"a form with no type":      {post(erp, "", "status=paid"), `add "status"`},
		"XML":                      {post(erp, "application/xml", "<status/>"), "no form and no JSON"},
		"unreadable":               {unreadable(form("amount=5")), "cannot check its names"},
		"a file that is unlisted":  {multipart("name=amount\n\n5", "name=script; filename=a.php\n\nx"), `add "script"`},
		"an override in a header":  {with(form("amount=5"), "X-HTTP-Method-Override", "DELETE"), `add "DELETE"`},
		"unreadable, where any is": {unreadable(post(origin+"/upload", "image/png", "")), allowed},
	} {
		expect(t, name, a.Request(c.request, nowhere, nil), c.want)
	}
}

func TestRulesCoverOtherSpellingsOfTheirOperation(t *testing.T) {
	expectAll(t, listing(t, `operations: [
		{name: pay, request: {method: POST, url: "$/invoices/{invoice:int}/pay"}, parameters: [amount]},
		{name: preview, request: {method: POST, url: "$/invoices/{invoice:int}/pay"}, parameters: [preview]},
		{name: any_record, request: {method: POST, url: "$/invoices/{slug}/pay"}, parameters: any},
		{name: trash, request: {method: GET, url: "$/post.php"}, query: [post, action: trash]},
		{name: all, request: {method: POST, url: "$/**"}, query: any, parameters: any}],
		pre_conditions: [{trigger: {operation: pay}, assert: {expr: "request.form.amount <= 1000 && request.path.invoice != '13'"}},
			{trigger: {operation: trash}, deny: {}}]`), map[string]string{
		"POST /invoices/7/pay amount=5":              allowed,
		"POST /invoices/7/pay preview=1":             allowed,
		"POST /elsewhere amount=9000":                allowed,
		"GET /invoices/7/pay?tab=2":                  allowed,
		"GET /post.php?action=edit&post=7":           allowed,
		"POST /invoices/7/pay amount=9000":           "is false",
		"POST /invoices/13/pay amount=5":             "is false",
		"POST /invoices/%31%33/pay amount=5":         "is false",
		"POST /invoices/7/pay amount=%245":           "no plain number",
		"POST /invoices/7/pay amount=1,000":          "is not an amount",
		"POST /invoices/7/pay amount=9000&x=1":       `add "x"`,
		"POST /invoices/7/pay?amount=9000":           `add "amount" to "query"`,
		"GET /invoices/7/pay?amount=9000":            `add "amount" to "query"`,
		"POST /invoices/007/pay amount=9000":         respelt,
		"POST /invoices/7/PAY amount=9000":           respelt,
		"POST /invoices/7/pay/ amount=9000":          respelt,
		"POST /invoices/7/pay.json amount=9000":      respelt,
		"POST /index.php/invoices/7/pay amount=9000": respelt,
		"GET /post.php?action=trash&post=7":          "denies",
		"GET /post.php?action=TRASH&post=7":          `needs "action"`,
		"GET /post.php?action=trash&post=7&x":        `add "x"`,
		"GET /post.php?action=edit&action=trash":     `needs "action"`,
		"GET /POST.php?action=trash":                 respelt,
	})
}

func TestJSONRPC(t *testing.T) {
	const pay = `{"id": 1, "method": "invoice.pay", "params": {"invoice": %d, "amount": %d}}`
	batch := func(calls ...string) string { return "POST /rpc [" + strings.Join(calls, ",") + "]" }
	read := `{"id": 2, "method": "invoice.read", "params": [[7], {"a": {}}]}`
	a := listing(t, `operations: [
		{name: look_up, request: {method: POST, url: "$/rpc"}, when: 'request.json.method in ["invoice.read"]', parameters: [id, method, "params.**"]},
		{name: pay, request: {method: POST, url: "$/rpc"}, when: 'request.json.method == "invoice.pay"', parameters: [id, method, params.invoice, params.amount]}],
		pre_conditions: [{trigger: {operation: pay}, limit: {sum: request.json.params.amount, max: 1000, per: 24h}},
			{trigger: {operation: pay}, unique: {field: request.json.params.invoice}}]`)
	expectAll(t, a, map[string]string{
		"POST /rpc " + read: allowed,
		batch(read, fmt.Sprintf(pay, 7, 400), fmt.Sprintf(pay, 8, 400)): allowed,
		batch(fmt.Sprintf(pay, 7, 600), fmt.Sprintf(pay, 8, 600)):       "total in 24h to 1200",
		batch(fmt.Sprintf(pay, 7, 1), fmt.Sprintf(pay, 7, 2)):           "has been used before",
		batch(read, `{"method": "invoice.delete"}`):                     `"when" that is false`,
		batch(read, `7`): `cannot judge "when"`,
		batch(strings.Repeat(read+",", 200) + read):                        "more than 200 calls",
		`POST /rpc {"method": "Invoice.Read"}`:                             `"when" that is false`,
		`POST /rpc {"method": "invoice.read", "Method": "invoice.delete"}`: `cannot judge "when"`,
		`GET /rpc?method=invoice.delete`:                                   `cannot judge "when"`,
	})

	v := a.Request(sent(batch(read, fmt.Sprintf(pay, 7, 400))), nowhere, nil)
	want := "[look_up pay] map[request.json.method:invoice.read request.json.method #2:invoice.pay request.json.params.amount #2:400 request.json.params.invoice #2:7]"
	if got := fmt.Sprint(v.Summary.Operations, v.Parameters); got != want || !v.Summary.Partial {
		t.Errorf("got %s", got)
	}
}

func TestGraphQL(t *testing.T) {
	ask := func(document, variables string) string {
		return fmt.Sprintf(`POST /graphql {"operationName": "Read", "query": %q, "variables": {%s}}`, document, variables)
	}
	const wrongCall = `"when" that is false`
	expectAll(t, listing(t, `operations: [
		{name: read, request: {method: [GET, POST], url: "$/graphql"}, when: 'request.graphql.type == "query"', parameters: any},
		{name: pay, request: {method: POST, url: "$/graphql"}, when: 'request.graphql.fields == ["pay"]', parameters: [id, input.amount]}],
		pre_conditions: [{trigger: {operation: pay}, assert: {expr: "request.graphql.arguments.input.amount <= 1000"}},
			{trigger: {operation: pay}, limit: {max: 2, per: 24h}}]`), map[string]string{
		ask(`{ invoices(first: 5) { id } me { name } }`, ""):                                  allowed,
		ask(`mutation { pay(id: 7, input: {amount: 5.50}) { id } }`, ""):                      allowed,
		ask(`mutation ($in: In) { x: pay(id: 7, input: $in) { id } }`, `"in": {"amount": 5}`): allowed,
		"GET /graphql?query=%7Bme%7D":                                                         allowed,

		ask(`mutation { pay(input: {amount: 9000}) }`, ""):                                                       tooMuch,
		ask(`mutation ($a: Int) { pay(input: {amount: $a}) }`, `"a": 9000`):                                      tooMuch,
		ask(`mutation ($a: Int = 9000) { pay(input: {amount: $a}) }`, ""):                                        tooMuch,
		ask(`mutation { a: pay(input: {amount: 5}) b: pay(input: {amount: 9000}) }`, ""):                         tooMuch,
		ask(`mutation { ...F } fragment F on Mutation { ... { pay(input: {amount: 9000}) } }`, ""):               tooMuch,
		ask(`mutation { a: pay(input: {amount: 5}) b: pay(input: {amount: 5}) c: pay(input: {amount: 5}) }`, ""): "limit of 2",
		ask(`mutation { pay(input: {amount: 5}, payee: "x") }`, ""):                                              `add "payee"`,
		ask(`mutation { pay(input: {amount: 5, amount: 9000}) }`, ""):                                            "repeats an argument",
		ask(`mutation Read { pay: delete(id: 7) }`, ""):                                                          wrongCall,
		ask(`query Read { me } mutation Other { delete(id: 7) }`, ""):                                            wrongCall,
		ask(`mutation { ...F } fragment F on Mutation { ...F }`, ""):                                             "more than 200 calls",
		ask(`mutation {`, ""):                                                                                "not valid",
		`POST /graphql {"extensions": {"hash": "abc"}}`:                                                      "does not have one GraphQL document",
		`POST /graphql [{"query": "{me}"}, {"query": "mutation{delete}"}]`:                                   wrongCall,
		`POST /graphql?query=mutation%7Bdelete%7D {"query": "{me}"}`:                                         "does not have one GraphQL document",
		`POST /graphql?variables=%7B%22a%22:9000%7D {"query": "mutation($a:Int=5){pay(input:{amount:$a})}"}`: "in more than one way",
		`POST /graphql {"query": "mutation($a:Int=5){pay(input:{amount:$a})}", "variables": "{\"a\":9000}"}`: tooMuch,
		"GET /graphql?query=mutation%7Bdelete%7D":                                                            wrongCall,
	})
}

func TestWhatAWiderOperationOrADropMustNotHide(t *testing.T) {
	expectAll(t, listing(t, `operations: [
		{name: close, request: {method: POST, url: "$/api/close"}, parameters: ["meta.**", "Size [cm]"]},
		{name: rest, request: {method: POST, url: "$/api/**"}, parameters: any},
		{name: graph, request: {method: POST, url: "$/graphql"}, parameters: [amount]},
		{name: log, request: {url: "$/rpc"}, when: 'request.json.method == "log"', parameters: any, drop: true},
		{name: pay, request: {method: POST, url: "$/rpc"}, when: 'request.json.method == "pay"', parameters: any}],
		post_conditions: [
			{trigger: {operation: close}, assert: {expr: response.json.id == request.json.meta.id}},
			{trigger: {operation: graph}, assert: {expr: response.json.data.pay == request.graphql.arguments.amount}}]`), map[string]string{
		`POST /api/close {"meta": {"Weight [kg]": 1}, "Size [cm]": 2}`: allowed,
		"GET /api/close?meta=7":                               allowed,
		"POST /api/close/":                                    respelt,
		`POST /api/close {"x": 1}`:                            `add "x"`,
		`POST /graphql {"query": "mutation{pay(amount: 5)}"}`: allowed,
		`POST /rpc [{"method": "log"}, {"method": "log"}]`:    "Dropped",
		`POST /rpc [{"method": "log"}, {"method": "pay"}]`:    "drops only some of its calls",
		`POST /rpc [{"method": "delete"}, {"method": "log"}]`: `has a "when" that is false`,
	})
}

func TestDropsBeaconsAndReads(t *testing.T) {
	a := listing(t, `unlisted_reads: block, operations: [
		{name: telemetry, request: {url: "$/analytics/**"}, drop: true},
		{name: heartbeat, request: {url: "$/ajax"}, parameters: [action: heartbeat], drop: true},
		{name: ajax, request: {method: POST, url: "$/ajax"}, parameters: any},
		{name: list, request: {method: GET, url: "$/invoices"}, query: [page]}]`)
	expectAll(t, a, map[string]string{
		"GET /invoices?page=2":          allowed,
		"GET /static/app.css?ver=6.1.2": allowed,
		"GET /static/app.js?8f3a11":     allowed,
		"POST /ajax action=save":        allowed,
		"POST /ajax":                    allowed,
		"POST /ajax action=heartbeat":   "Dropped",
		"POST /analytics/a/b?x=1 y=2":   "Dropped",
		"GET /invoices?delete=7":        `add "delete"`,
		"GET /invoices/7/delete":        unlisted,
		"GET /logo.png?delete=7":        unlisted,
		"GET /delete.php/logo.png":      unlisted,
		"GET /delete;.png":              unlisted,
		"POST /logo.png":                unlisted,
	})
	beacon := sent("POST /collect")
	beacon.Beacon = true
	for request, quiet := range map[*policy.Request]bool{&beacon: true, new(sent("POST /analytics/")): true, new(sent("POST /collect")): false} {
		if v := a.Request(*request, nowhere, nil); v.Allowed || v.Quiet != quiet {
			t.Errorf("%+v: got %+v", request, v)
		}
	}
	expect(t, "a preflight", a.Request(with(sent("OPTIONS /ajax?csrf=1"), "Access-Control-Request-Method", "POST"), nowhere, nil), allowed)
	if a.AllowsWebSocket("wss://erp.example.com/socket") {
		t.Error("a socket that is not listed may open")
	}
}

func TestRulesReadLists(t *testing.T) {
	const lines = `POST /pay {"lines": [{"amount": 600, "taxes": [1, 2]}, {"amount": "0.50", "taxes": [], "note": "x"}], "total": 600.5}`
	const sum, doubt = "sum(request.json.lines.map(l, l.amount)) <= 1000", "a server may take for it"
	for _, c := range [][3]string{
		{"sum(request.json.lines.map(l, l.amount)) == request.json.total", lines, allowed},
		{"request.json.lines.all(l, sum(l.taxes) <= 3 && size(l.taxes) < 3)", lines, allowed},
		{"size(request.json.lines.filter(l, has(l.note))) == 1 && request.json.lines.size() == 2", lines, allowed},
		{`request.json.all(name, name in ["lines", "total"])`, lines, allowed},
		{`request.json.lines.all(l, l.note == "x")`, lines, "request.json.lines.0.note"},
		{sum, `POST /pay {"lines": [{"amount": 600}, {"amount": 600}]}`, "request.json.lines.1.amount (600)"},
		{sum, `POST /pay {"lines": [{"amount": 9000}], "lines.1": {"amount": -8900}}`, doubt},
		{sum, `POST /pay {"lines": [], "Lines": [{"amount": 9000}]}`, doubt},
		{sum, `POST /pay {"lines": [{"amount": 5, "Amount": 9000}]}`, "more than once"},
		{sum, `POST /pay?lines[0][amount]=9000 {"lines": []}`, doubt},
		{sum, `POST /pay {}`, "missing: request.json.lines"},
		{sum, `POST /pay {"lines": 9000}`, "not a list"},
		{"sum(request.form.amount) == 12", "POST /pay amount=5&amount=7", allowed},
		{"sum(request.form.amount) == 12", "POST /pay amount[]=5&amount[]=7", allowed},
		{"sum(request.form.amount) == 12", "POST /pay amount=5&amount[]=7", doubt},
		{"sum(request.form.amount) == 0", `POST /pay {"amount": 9000}`, doubt},
		{"sum(request.form.lines.map(l, l.amount)) == 12", "POST /pay lines[0][amount]=5&lines[1][amount]=7&lines[1][note]=x", allowed},
		{`!("admin" in request.form.role)`, "POST /pay name=x", allowed},
		{`request.form.all(name, name != "delete")`, `POST /pay {"delete": "on"}`, "the body is JSON"},
		{`!("admin" in request.form.role)`, "POST /pay role=a&role=admin", "is false"},
		{`request.form.all(name, !name.endsWith("-DELETE"))`, "POST /pay a=1&line_set-0-DELETE=on", "is false"},
		{`size(request.form.note) == 3 && size(request.form) == 1`, "POST /pay note=abc", allowed},
	} {
		a := agent(t, `pre_conditions: [{trigger: {request: {method: POST}}, assert: {expr: '`+c[0]+`'}}]`)
		expect(t, c[0]+" of "+c[1], a.Request(sent(c[1]), nowhere, nil), c[2])
	}
}

func TestTheEvidenceGetsNamesAndNoOtherValues(t *testing.T) {
	v := agent(t, "on_violation: refuse").Request(sent("POST /ajax?page=2 action=save&password=hunter2&payee[iban]=DE89"), nowhere, nil)
	if got := fmt.Sprint(v.Summary.Names, v.Parameters); got != "[query.page form.action form.password form.payee[iban]] map[request.form.action:save]" {
		t.Errorf("got %s", got)
	}
	// No operation has these addresses, and the calls are named all the same.
	for request, want := range map[string]string{
		`POST /rpc?_method=put [{"method": "a"}, {"method": "b"}]`: "[PUT] map[request.json.method:a request.json.method #2:b]",
		`POST /gql {"query": "mutation {pay(iban: 89)}"}`:          "[] map[request.graphql.fields.0:pay request.graphql.type:mutation]",
	} {
		v := listing(t, "operations: []").Request(sent(request), nowhere, nil)
		if got := fmt.Sprint(v.Summary.Overrides, v.Parameters); got != want {
			t.Errorf("%s: got %s", request, got)
		}
	}
}

func TestALimitThatMovesToAnOperationKeepsItsCounts(t *testing.T) {
	const rule = `limit: {sum: request.form.amount, max: 1000, per: 24h}}]`
	var ledger policy.Ledger
	for i, keys := range []string{
		`pre_conditions: [{trigger: {request: {method: POST, url_contains: "$/pay"}}, ` + rule,
		`operations: [{name: pay, request: {method: POST, url: "$/pay"}, parameters: [amount]}], pre_conditions: [{trigger: {operation: pay}, ` + rule,
	} {
		expect(t, keys, counted(t, &ledger, listing(t, keys).Request(sent("POST /pay amount=600"), nowhere, nil), nil), []string{allowed, "to 1200"}[i])
	}
}

func TestAShadowPolicyTriesItsOperationsOut(t *testing.T) {
	const op = `operations: [{name: %s, request: {method: POST, url: "` + origin + `/%[1]s"}}]`
	trial := agent(t, "on_violation: refuse", "mode: shadow, "+fmt.Sprintf(op, "pay"))
	expect(t, "enforced", trial.Request(sent("POST /delete"), nowhere, nil), allowed)
	expectAll(t, trial.Shadows()[0], map[string]string{"POST /pay": allowed, "POST /delete": unlisted})

	stricter := agent(t, fmt.Sprintf(op, "pay"), "mode: shadow, pre_conditions: [{trigger: {operation: pay}, deny: {}}]")
	expectAll(t, stricter, map[string]string{"POST /pay": allowed})
	expectAll(t, stricter.Shadows()[0], map[string]string{"POST /pay": "denies"})
}

func TestWrongOperationsAreRefused(t *testing.T) {
	const pay = `operations: [{name: pay, request: {method: POST, url: "https://a.test/{id}"}}], `
	at := func(url string) string { return `operations: [{name: a, request: {method: POST, url: "` + url + `"}}]` }
	with := func(keys string) string { return strings.TrimSuffix(at("https://a.test/"), "}]") + ", " + keys + "}]" }
	for keys, want := range map[string]string{
		at("/pay"):                        "must start with https://",
		at("https://a.test/pay?x=1"):      `under "query"`,
		at("https://a.test/*/pay"):        "write {name} for one segment",
		at("https://a.test/{id}.json"):    "a whole segment",
		at("https://a.test/{id:number}"):  "unknown shape",
		at("wss://a.test/"):               "allowed_websockets",
		with("parameters: all"):           "a list of names",
		with(`query: ["a*": x]`):          "takes no wildcard",
		with("parameters: [a: []]"):       "needs one value",
		with("when: total > 5"):           "reads only the request",
		with("when: request.path.id > 5"): "no placeholder {id}",
		with("paramters: [a]"):            `did you mean "parameters"`,
		"unlisted_reads: block":           `needs "operations"`,
		`operations: [{name: a, request: {url: "https://a.test/"}}]`:                                `needs "method"`,
		pay + "pre_conditions: [{trigger: {operation: pai}, deny: {}}]":                             `did you mean "pay"`,
		pay + "pre_conditions: [{trigger: {operation: pay}, unique: {field: request.path.id}}]":     "needs a shape",
		pay + "pre_conditions: [{trigger: {operation: pay}, unique: {field: request.path.no}}]":     "no placeholder {no}",
		pay + "pre_conditions: [{trigger: {request: {}}, unique: {field: request.path.id}}]":        "only under trigger: {operation",
		pay + "post_conditions: [{trigger: {operation: pay}, require_page_text: {values: [Paid]}}]": "judges an answer",
	} {
		_, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte("policies: [{agent_id: a, " + keys + "}]")})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func BenchmarkOperations(b *testing.B) {
	for _, n := range []int{5, 500} {
		var operations, rules []string
		for i := range n {
			operations = append(operations, fmt.Sprintf(`{name: op%d, request: {method: POST, url: "$/kind%[1]d/{id:int}/pay"}, parameters: [csrf, amount]}`, i))
			rules = append(rules, fmt.Sprintf(`{trigger: {operation: op%d}, assert_compare: {left: request.form.amount, op: "<=", value: 1000}}`, i))
		}
		a := listing(b, "operations: ["+strings.Join(operations, ",")+"], pre_conditions: ["+strings.Join(rules, ",")+"]")
		request := sent(fmt.Sprintf("POST /kind%d/7/pay csrf=abc&amount=500", n-1))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if v := a.Request(request, nowhere, nil); !v.Allowed {
					b.Fatal(v.Reason)
				}
			}
		})
	}
}
