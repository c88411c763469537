package learn

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/policytest"
	"github.com/statelock/statelock/internal/yamlfile"
)

const erp = "https://erp.example.com"

// exchange reads one such as "POST /pay amount=5 => <p>Paid". A word before the method is its type. JSON is told by its first character.
func exchange(text string) Exchange {
	text, content, _ := strings.Cut(text, " => ")
	e := Exchange{Status: 200, Content: content, ContentType: "text/html"}
	if kind, rest, _ := strings.Cut(text, " "); kind == strings.ToLower(kind) {
		e.Type, e.Blocked, text = kind, kind == "blocked", rest
	}
	parts := append(strings.SplitN(text, " ", 3), "")
	e.Request = policy.Request{Method: parts[0], URL: parts[1], Headers: map[string]string{}, Body: []byte(parts[2]), Beacon: e.Type == "ping"}
	if strings.HasPrefix(e.URL, "/") {
		e.URL = erp + e.URL
	}
	if strings.IndexAny(parts[2], "{[") == 0 {
		e.Headers["Content-Type"] = "application/json"
	} else if parts[2] != "" {
		e.Headers["Content-Type"] = formType
	}
	if strings.IndexAny(content, "{[") == 0 {
		e.ContentType = "application/json"
	}
	return e
}

func runOf(t testing.TB, under *policy.Agent, requests ...string) *Run {
	t.Helper()
	r := NewRun(under)
	for _, text := range append([]string{"document GET /"}, requests...) {
		if err := r.Add(exchange(text)); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func load(t testing.TB, text string) (*policy.Set, *policy.Agent) {
	t.Helper()
	set, err := policy.LoadAsEnforced(policy.File{Name: "policy.yaml", Data: []byte(text)})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	agent, _ := set.Agent("clerk")
	return set, agent
}

// written returns a run's policy and its cases, once it is sure that the one has no warnings and passes the other.
func written(t testing.TB, r *Run) (text, cases string) {
	t.Helper()
	d, err := r.Draft()
	if err != nil {
		t.Fatal(err)
	}
	text = d.Policy("clerk")
	set, _ := load(t, text)
	if warnings := set.Warnings(); len(warnings) > 0 {
		t.Errorf("%v\n%s", warnings, text)
	}
	if cases, err = d.Cases(); err != nil {
		t.Fatal(err)
	}
	pass(t, set, text, cases)
	return text, cases
}

func pass(t testing.TB, set *policy.Set, text, cases string) {
	t.Helper()
	file, err := policytest.Parse("policy.test.yaml", []byte(cases))
	if err != nil {
		t.Fatalf("%v\n%s", err, cases)
	}
	for _, result := range new(policytest.Runner).Run(context.Background(), file, set) {
		if result.Failure != "" {
			t.Errorf("%s: %s\n%s%s", result.Name, result.Failure, text, cases)
		}
	}
}

type list = []string

func judge(t *testing.T, text string, allows, blocks list) {
	t.Helper()
	_, agent := load(t, text)
	for i, request := range append(allows, blocks...) {
		if v := agent.Request(exchange(request).Request, policy.Observation{}, nil); v.Allowed != (i < len(allows)) {
			t.Errorf("%s: %s\n%s", request, v.Reason, text)
		}
	}
}

const invoiceForm = `GET /invoices/7 => <form><select name=kind_of_work><option>Repairs<option>Rent</select><select name=customer><option value=31>Acme</select>
	<input name=type><input type=hidden name=stage value=review><button name=go value=Approve></button><button name=go value=Reject></button></form>`

func TestWhatIsLearned(t *testing.T) {
	for name, c := range map[string]struct{ run, allows, blocks, says, hides list }{
		"records": {
			run: list{
				"POST /invoices/1042/pay?next=/home amount=5", "PUT /api/2/files/3f2b8c1e-9d4a-4f6b-8a7c-1e2d3c4b5a69", "POST /api/v1/orders/PO-2024-17/lines qty=1",
				`GET /customers => [{"slug": "acme"}]`, "POST /customers/acme/notes text=x",
			},
			allows: list{
				"POST /invoices/8/pay amount=9", "PUT /api/2/files/00000000-0000-4000-8000-000000000000", "POST /api/v1/orders/PO-9/lines qty=2", "POST /customers/globex/notes",
			},
			blocks: list{"POST /invoices/8/delete", "POST /invoices/all/pay", "DELETE /api/2/files/3f2b8c1e-9d4a-4f6b-8a7c-1e2d3c4b5a69", "POST /invoices/8/pay payee=x", "PUT /api/2/files/7"},
			says:   list{"name: pay_invoice", "{invoice:int}/pay", "/api/2/files/{file:uuid}", "/api/v1/orders/{order:text}", "name: add_line"},
			hides:  list{"1042", "3f2b8c1e", "PO-2024", "acme"},
		},
		"dates and short codes, and the versions that look like them": {
			run: list{
				"POST /order/V1042/pay", "POST /invoice/v12345/pay", "POST /bills/A7/pay", "POST /claims/inv17/pay", "POST /seat/B12/book", "POST /timesheet/2026-03-14",
				"POST /payroll/2026-03/submit", "POST /staff/7/2026-03-14/save", "POST /day/14.03.2026/close",
				"POST /v1/a", "POST /x/v2beta/a", "POST /wp/v2/a", "POST /apis/apps/v1/a", "POST /rest/V1/a", "POST /2010-04-01/a", "POST /admin/api/2024-01/a",
				"POST /static/v12345/a", "POST /editor/4.9.11/a", "POST /settings/oauth2", "POST /settings/2fa", "POST /services/S3",
			},
			allows: list{
				"POST /order/V7/pay", "POST /invoice/v9/pay", "POST /bills/B18/pay", "POST /claims/inv9/pay", "POST /seat/C1/book", "POST /timesheet/2026-03-15",
				"POST /payroll/2026-04/submit", "POST /staff/8/2026-03-15/save", "POST /day/15.03.2026/close",
			},
			says: list{
				"/v1/a", "/x/v2beta/a", "/wp/v2/a", "/apis/apps/v1/a", "/rest/V1/a", "/2010-04-01/a", "/api/2024-01/a",
				"/static/v12345/a", "/editor/4.9.11/a", "/settings/oauth2", "/settings/2fa", "/services/S3",
			},
		},
		"the control or handler that a page posts to": {
			run: list{
				`GET /Bills => <button formaction="/Bills?handler=Approve">`, "POST /Bills?handler=Approve id=7", "POST /b.xhtml javax.faces.source=bill:approve",
				"POST /a.aspx __EVENTTARGET=ctl00$Main$lnkApprove&__EVENTARGUMENT=", "POST /a.aspx __EVENTTARGET=&__EVENTARGUMENT=&ctl00$Main$btnSave=x",
				"POST /c?Handler=Unserved&status=Quokka&page=2", "POST /grid.aspx __EVENTTARGET=Grid&__EVENTARGUMENT=Select$3",
			},
			allows: list{
				"POST /Bills?handler=Approve id=8", "POST /b.xhtml javax.faces.source=bill:approve",
				"POST /a.aspx __EVENTTARGET=ctl00$Main$lnkApprove&__EVENTARGUMENT=", "POST /a.aspx __EVENTTARGET=&ctl00$Main$btnSave=y",
			},
			blocks: list{
				"POST /Bills?handler=Delete id=8", "POST /b.xhtml javax.faces.source=bill:delete",
				"POST /a.aspx __EVENTTARGET=ctl00$Main$lnkDelete", "POST /a.aspx __EVENTTARGET=ctl00$Main$lnkApprove&__EVENTARGUMENT=Delete$3",
			},
			says:  list{"TODO: pin Handler, status to", "TODO: pin __EVENTARGUMENT"},
			hides: list{"Unserved", "Quokka"},
		},
		"blocked requests that were also sent": {
			run: list{
				"POST /a x=1&y=1&status=paid", "blocked POST /a y=2&status=paid", "POST /b status=paid", "blocked POST /b status=void", "POST /c", "blocked POST /c x=1",
				`POST /rpc {"method": "bill.read"}`, `blocked POST /rpc {"method": "user.read"}`,
			},
			says:  list{"# - name: b_2", "# - name: c_2", "user.read"},
			hides: list{"a_2", "went to"},
		},
		"an amount in an answer that no field can read": {
			run:  list{`POST /graphql {"query": "{bill {total}}"} => {"data": {"bill": {"total": 160.5}}}`, "POST /pay amount=160.5"},
			says: list{"was not traced to an answer"},
		},
		"rows": {
			run:    list{"POST /a line_set-0-note=x&rows[12][sum]=1&ids[]=1&ctl00$ctl02$qty=1&address1=x", `POST /b {"lines": [{"sum": 1}], "byId": {"17": 1}}`},
			allows: list{"POST /a line_set-9-note=x&rows[0][sum]=1&ids[]=2&ctl00$ctl07$qty=1", `POST /b {"lines": [{"sum": 1}, {"sum": 2}], "byId": {"4": 1}}`},
			blocks: list{"POST /a line_set-0-DELETE=on", "POST /a address2=x", `POST /b {"lines": [{"delete": 1}]}`},
		},
		"a parameter that repeats the address, and one that only shares its name": {
			run:    list{`POST /posts/7 {"id": 7}`, "POST /payments/7 payment[amount]=5"},
			allows: list{`POST /posts/8 {"id": 8}`, "POST /payments/8 payment[amount]=6"},
			blocks: list{`POST /posts/7 {"id": 8}`},
		},
		"choices in a form": {
			run:    list{invoiceForm, "POST /invoices/7 kind_of_work=Rent&customer=31&type=draft&stage=review&go=Approve&action=save"},
			allows: list{"POST /invoices/8 kind_of_work=Rent&customer=32&type=other&stage=review&go=Approve&action=save"},
			blocks: list{"POST /invoices/8 action=save&kind_of_work=Repairs", "POST /invoices/8 action=save&go=Reject", "POST /invoices/8 action=save&stage=done", "POST /invoices/8 action=trash", "POST /invoices/8"},
			hides:  list{"draft"},
		},
		"boxes, and the last record of a list": {
			run: list{
				"GET /bills/7 => <form><input type=hidden name=bill[final] value=0><input type=checkbox name=bill[final] value=1><input type=hidden name=prev_bill_id></form>",
				"POST /bills/7 bill[final]=0&prev_bill_id=6",
			},
			allows: list{"POST /bills/6 bill[final]=0&prev_bill_id=5&next_bill_id=7"},
			blocks: list{"POST /bills/6 bill[final]=0&bill[final]=1"},
		},
		"a form whose page is not in the source": {
			run:    list{"POST /bills/7 go=Approve&status=paid&note=Approve"},
			allows: list{"POST /bills/8 go=Approve&status=paid&note=x"},
			blocks: list{"POST /bills/8 go=Reject", "POST /bills/8 status=void"},
		},
		"choices in JSON": {
			run:    list{`POST /posts {"status": "draft", "title": "open", "is_admin": false, "role_id": 3, "kind": "Quokka", "city": "Austin", "state": "TX"}`},
			allows: list{`POST /posts {"status": "draft", "title": "other", "state": "NY"}`},
			blocks: list{`POST /posts {"status": "publish"}`, `POST /posts {"is_admin": true}`, `POST /posts {"role_id": 1}`},
			says:   list{"TODO: pin kind"},
			hides:  list{"Quokka", "TX", "open"},
		},
		"JSON-RPC": {
			run: list{
				`POST /rpc [{"id": 1, "method": "party.read", "params": [[1], ["name"]]}, {"id": 2, "method": "party.search", "params": [[]]}]`,
				`POST /rpc {"id": 3, "method": "party.write", "params": [[1], {"addresses": [["write", [3], {"city": "York"}]]}]}`,
			},
			allows: list{`POST /rpc {"method": "party.search", "params": [[["name", "=", "x"]]]}`, `POST /rpc {"method": "party.write", "params": [[4, 5], {"addresses": [["write", [9], {"city": "Hull"}]]}]}`},
			blocks: list{
				`POST /rpc {"method": "party.delete", "params": [[1]]}`, `POST /rpc [{"method": "party.read"}, {"method": "user.write"}]`,
				`POST /rpc {"method": "party.write", "params": [[1], {"addresses": [["delete", [3]]]}]}`, `POST /rpc {"method": "party.write", "params": [[1], {"active": false}]}`,
			},
			hides: list{"York"},
		},
		"GraphQL": {
			run: list{
				`POST /graphql {"query": "query Q {me {id} bill(id: 4) {sum}}"}`,
				`POST /graphql {"operationName": "M", "query": "mutation M($in: In) {setState(id: 4, input: $in) {id}}", "variables": {"in": {"state": "APPROVED", "note": "Fine by me"}}}`,
			},
			allows: list{`POST /graphql {"query": "{bill(id: 9) {sum}}"}`, `POST /graphql {"query": "mutation {x: setState(id: 9, input: {state: APPROVED})}"}`},
			blocks: list{`POST /graphql {"query": "mutation M {deleteBill(id: 4)}"}`, `POST /graphql {"query": "mutation {bill(id: 4)}"}`, `POST /graphql {"query": "mutation {setState(input: {state: VOID})}"}`},
			says:   list{"name: set_state"},
			hides:  list{"Fine"},
		},
		"a route in the query, and reads that a server may take for a write": {
			run:    list{"POST /index.php?rest_route=/wp/v2/posts/7&_method=PUT title=x", "POST /ajax action=approve", "GET /ajax?action=news&1798710413277"},
			allows: list{"POST /index.php?rest_route=/wp/v2/posts/8&_method=PUT title=y", "GET /ajax?action=news&1798710419999", "GET /other"},
			blocks: list{"POST /index.php?rest_route=/wp/v2/users/8", "POST /index.php?rest_route=/wp/v2/posts/8&_method=DELETE", "GET /ajax?action=trash"},
		},
		"a change by GET": {
			run:    list{"GET /orders?page=1", "GET /orders/7/approve", "GET /app.js?v=3"},
			allows: list{"GET /orders?page=2", "GET /orders/8/approve", "GET /other.css", "GET /"},
			blocks: list{"GET /orders/8/delete", "GET /orders?action=purge"},
		},
		"a page that only asks whether to delete": {
			run:    list{"GET /orders/7/delete", "POST /orders/7/delete sure=1"},
			allows: list{"GET /anything"},
		},
		"telemetry": {
			run: list{
				"script GET https://www.googletagmanager.com/gtag/js?id=G-1", "POST https://in.vendor.io/v1/track e=1", "script GET https://cdn.lib.net/a.js",
				"ping POST https://cdn.lib.net/seen", "ping POST /leaving", "POST https://api.example.com/metrics a=1", "POST https://pay.bank.example/charges a=1",
				"ping POST /notes", "POST /notes action=save",
			},
			allows: list{"POST https://api.example.com/metrics a=2", "POST https://pay.bank.example/charges a=2", "GET https://cdn.lib.net/a.js", "POST /notes action=save"},
			blocks: list{"POST https://in.vendor.io/v1/track", "POST /leaving", "POST https://cdn.lib.net/seen"},
			says:   list{`"https://www.googletagmanager.com/**"`, `allowed_origins: ["https://erp.example.com", "https://cdn.lib.net", "https://api.example.com",`},
		},
		"what carries other writes": {
			run:    list{"GET wss://erp.example.com/live/42?token=abc123", `POST /api/multi {"requests": [{"method": "PUT", "path": "/a"}]}`, `POST /?rest_route=/batch/v1 {"x": 1}`},
			blocks: list{`POST /api/multi {"requests": [{"method": "PUT", "path": "/a"}]}`, `POST /?rest_route=/batch/v1 {"x": 1}`},
			says:   list{`# allowed_websockets: ["wss://erp.example.com/live/"]`, "# - name: multi", "operations: []"},
			hides:  list{"abc123"},
		},
		"credentials and typed values": {
			run: list{
				"GET https://bot:s3same@erp.example.com/admin/login", "POST /admin/login user=admin&password=approved&csrf=tok123", "POST /admin/pages title=Open+Day",
				"POST /admin/wiki/open-day/save text=comments", "POST /admin/issues/7/comments text=comments", "POST /reset/x8Kq2LmZ9pTw4RvB", "POST /a;jsessionid=F00D",
				`POST /share {"with": {"ann.lee@corp.test": "x"}}`, "POST /j 9f86d081884c7d659a2feaa0c55ad015=1", "POST /go?action=Zebra&q=okapi&code=c0ffee99 method=two+words",
			},
			allows: list{"POST /admin/wiki/other/save", `POST /share {"with": {"bob@corp.test": "x"}}`},
			blocks: list{"POST /staff/pages", "POST /admin/issues/7/delete", "POST /j delete=1", "POST /a"},
			hides:  list{"s3same", "approved", "tok123", "open-day", "x8Kq", "F00D", "ann", "corp", "9f86", "okapi", "c0ffee", "two words"},
		},
		"tokens and texts in names and paths": {
			run: list{
				"POST /a?x8Kq2LmZ9pTw4RvB", `POST /b {"seen": {"x8Kq2LmZ9pTw4RvC": 1}, "access_code": 4821}`, "POST /c my+secret+note", "POST /d share_ann@corp.test=12.50",
				"POST /hooks/XyAbQwErTzKiOpAsDfGhJ", "POST /search/okapi", "POST /frmPymntDtlsLstVw.aspx txtBxCustLstNmStr=x&getOAuth2TokenByUserId=x",
				`GET /funds => {"GB29NWBK60161331926819": {"balance": 77.25}}`, "POST /sweep amount=77.25", "POST /e Middle+Name=&x=1",
			},
			allows: list{`POST /b {"seen": {"other": 1}, "access_code": 1}`, "POST /search/zebra", "POST /e Middle+Name=y", "POST /frmPymntDtlsLstVw.aspx txtBxCustLstNmStr=y&getOAuth2TokenByUserId=y"},
			blocks: list{"POST /a?delete", "POST /other.aspx"},
			hides:  list{"x8Kq", "4821", "secret", "ann", "XyAb", "okapi", "GB29"},
		},
		"a site's own stars": {
			run:    list{"POST /a *e*=1&b[**]=1", "script GET https://*.example.org/a.js"},
			blocks: list{"POST /a delete=1", "POST /a b[admin]=1"},
			hides:  list{"example.org"},
		},
		"telemetry where the job needs the same address": {
			run:    list{"POST https://pay.bank.example/events a=1", "ping POST https://pay.bank.example/events", "ping POST https://pay.bank.example/seen;x=1"},
			allows: list{"POST https://pay.bank.example/events a=2"},
		},
		"a blocked request": {
			run:    list{"POST /a x=1", "blocked POST /b x=1", "blocked GET https://paste.example/"},
			blocks: list{"POST /b x=1"},
			says:   list{"# - name: b", "Only blocked requests went to https://paste.example"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			text, cases := written(t, runOf(t, nil, c.run...))
			judge(t, text, c.allows, c.blocks)
			for _, want := range c.says {
				if !strings.Contains(text, want) {
					t.Errorf("no %s in\n%s", want, text)
				}
			}
			for _, private := range c.hides {
				if body := strings.ReplaceAll(text+cases, "cannot", ""); strings.Contains(body, private) {
					t.Errorf("%s is in\n%s", private, body)
				}
			}
		})
	}
}

func TestSuggestedRulesHoldAnAmountToItsSource(t *testing.T) {
	const (
		signIn = `{request: {method: POST, url: "$/login", form: {email: %s, password: x}}, expect: %s}`
		get    = `{request: {method: GET, url: "$%s"}, response: {%s}}, `
		pay    = `{request: {method: POST, url: "$/invoices/%d/pay", form: {"payment[amount]": %s}}, expect: %s}`
		block  = "block, rule: assert"
		paid   = "POST /invoices/7/pay payment[amount]=1234.50"
	)
	paying := fmt.Sprintf(pay, 8, "20", "allow") + ", " + fmt.Sprintf(pay, 8, "30", block) + ", " + fmt.Sprintf(pay, 9, "20", block)
	for name, c := range map[string]struct {
		run   list
		steps string
	}{
		"a page of the record": {
			list{"GET /invoices/6 => <b id=other>$1,234.50</b>", "GET /invoices/7 => <table><tr><td>$3.00<td>$1,234.50</table>", "GET /invoices/5 => <b id=late>$1,234.50</b>", paid},
			fmt.Sprintf(get, "/invoices/8", `html: "<table><tr><td>30.00<td>20.00</table>"`) + paying,
		},
		"a page in German": {
			list{"GET /bill?no=7 => <p class=sum>1.234,50 €</p>", paid},
			fmt.Sprintf(get, "/bill?no=8", `html: "<p class=sum>20,00 €</p>"`) + paying,
		},
		"a list in JSON": {
			list{`GET /api/due => {"items": [{"id": 6, "total": 1234.5}, {"id": 7, "total": 1234.5}]}`, paid},
			fmt.Sprintf(get, "/api/due", "json: {items: [{id: 8, total: 20}, {id: 9, total: 30}]}") + paying,
		},
		"typed, and then shown for confirmation": {
			list{"POST /preview amount=1234.50 => <p id=sum>$1,234.50</p>", paid},
			fmt.Sprintf(pay, 8, "20", "allow") + ", " + fmt.Sprintf(pay, 8, "30", block),
		},
		"a sign-in": {
			list{"POST /login email=ann%40corp.test&password=hunter2"},
			fmt.Sprintf(signIn, "bot", "allow") + ", " + fmt.Sprintf(signIn, "boss", block),
		},
	} {
		text, _ := written(t, runOf(t, nil, c.run...))
		before, suggested, _ := strings.Cut(text, "off each line below.")
		text = before + strings.ReplaceAll(suggested, "\n    # ", "\n    ")
		set, _ := load(t, text)
		if len(set.Warnings()) > 0 || strings.Contains(text, "234") {
			t.Errorf("%s: %v\n%s", name, set.Warnings(), text)
		}
		pass(t, set, text, "task: {user: bot, amount: 20}\ncases: [{name: "+strconv.Quote(name)+", steps: ["+strings.ReplaceAll(c.steps, "$", erp)+"]}]")
	}
}

func TestAFormWithAFileIsKnownFromItsPage(t *testing.T) {
	r := runOf(t, nil, `GET /bills/7/ => <form method=post action="scan"><input name=note><input type=file name=scan><input type=checkbox name=delete></form>`)
	e := exchange("document POST /bills/7/scan")
	e.BodyUnreadable = true
	if err := r.Add(e); err != nil {
		t.Fatal(err)
	}
	text, _ := written(t, r)
	judge(t, text, list{"POST /bills/8/scan note=x&scan=x"}, list{"POST /bills/8/scan delete=on"})
}

func har(entries ...string) string {
	return `{"log": {"version": "1.2", "pages": [{"entries": []}], "entries": [` + strings.Join(entries, ",") + `]}}`
}

func TestHARsAsTheyAreSaved(t *testing.T) {
	const post = `{"request": {"method": "POST", "url": "https://erp.example.com/pay", `
	const firefoxPing = `{"request": {"method": "POST", "url": "https://erp.example.com/bye", "headers": [{"name": "Sec-Fetch-Dest", "value": "empty"}, {"name": "Sec-Fetch-Mode", "value": "no-cors"}]}}`
	text := har(post + `"postData": {"mimeType": "` + formType + `", "text": "a%5Bb%5D=1"}}}`)
	wide := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, c := range [][2]string{
		{text, "parameters: [a.b]"},
		{"\ufeff" + text + "\r\n", "parameters: [a.b]"},
		{wide, "parameters: [a.b]"},
		{har(post + `"postData": {"mimeType": "` + formType + `", "params": [{"name": "a%5Bb%5D", "value": "1"}]}}}`), "parameters: [a.b]"},
		{har(post + `"postData": {"mimeType": "application/json", "_file": "body.json"}}}`), "parameters: [sum]"},
		{har(post + `"postData": {"mimeType": "application/json", "_file": "../body.json"}}}`), "parameters: any"},
		{har(post + `"headers": [{"name": "content-type", "value": "multipart/form-data; boundary=x"}]}, "response": {"status": -1, "content": null}}`), "parameters: any"},
		{har(firefoxPing), "drop: true"},
	} {
		r := NewRun(nil)
		if err := r.ReadHAR(iotest.OneByteReader(strings.NewReader(c[0])), fstest.MapFS{"body.json": {Data: []byte(`{"sum": 1}`)}}); err != nil {
			t.Fatalf("%s: %v", c[0], err)
		}
		if text, _ := written(t, r); !strings.Contains(text, c[1]) {
			t.Errorf("%s: no %s in\n%s", c[0], c[1], text)
		}
	}
}

// These were exported by the developer tools of Chromium 156 and Firefox 153.
func TestBrowsersOwnHARs(t *testing.T) {
	for name, wanted := range map[string]list{
		"chrome":  {"{invoice:int}/pay", "parameters: [amount, account]", "lacks the text of some pages"},
		"firefox": {"parameters: [amount, a.b, kind: [Rent]]", "parameters: [note, scan]", `== "bill.post"`, "drop: true", `selector: "#due"`},
	} {
		data, err := os.ReadFile("testdata/" + name + ".har")
		r := NewRun(nil)
		if err := cmp.Or(err, r.ReadHAR(bytes.NewReader(data), nil)); err != nil {
			t.Fatal(err)
		}
		text, _ := written(t, r)
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("no %s in\n%s", want, text)
			}
		}
	}
}

func TestWrongHARs(t *testing.T) {
	const entry = `{"request": {"method": "GET", "url": "https://a.test/?password=hunter2"}}`
	whole := har(entry, entry)
	for text, want := range map[string]string{
		"":                            "not a HAR file",
		"policies: [hunter2]":         "not a HAR file",
		`{"log": {}}`:                 "not a HAR file",
		`{"title": "", "steps": []}`:  "Recorder file",
		har():                         "holds no request",
		har(`{"request": "hunter2"}`): "entry 1 is not as",
		har(entry, "{}"):              "entry 2 has no request",
		har(entry, "hunter2"):         "not valid JSON, after 1",
		whole[:20]:                    "cut short, after 0",
		whole[:len(whole)-12]:         "cut short, after 1",
		whole[:len(whole)-1]:          "cut short, after 2",
	} {
		if err := NewRun(nil).ReadHAR(strings.NewReader(text), nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// repeated gives a text over and over.
type repeated struct {
	text string
	at   int
}

func (r *repeated) Read(into []byte) (int, error) {
	n := copy(into, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func TestALongBodyIsNotHeldWhole(t *testing.T) {
	const size, unit = 64 << 20, `\u00e9\"\\abcdef`
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := NewRun(nil)
	err := r.ReadHAR(io.MultiReader(
		strings.NewReader(`{"log": {"entries": [{"request": {"method": "GET", "url": "https://a.test/film"}, "response": {"content": {"text": "x`),
		io.LimitReader(&repeated{text: strings.Repeat(unit, 1000)}, size),
		strings.NewReader(`"}}}, {"request": {"method": "POST", "url": "https://a.test/pay"}}]}}`),
	), nil)
	if runtime.ReadMemStats(&after); err != nil || r.Requests() != 2 || after.TotalAlloc-before.TotalAlloc > 2*size {
		t.Errorf("%v, %d requests, %d MB allocated", err, r.Requests(), (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

func update(t *testing.T, text string, run ...string) string {
	t.Helper()
	_, agent := load(t, text)
	updated, _, err := runOf(t, agent, run...).Update(policy.File{Name: "policy.yaml", Data: []byte(text)}, "clerk")
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return string(updated)
}

func TestUpdate(t *testing.T) {
	const old = `# Ours.
policies:
  - agent_id: clerk
    allowed_origins: ["https://erp.example.com"]  # Only this.
    operations:
      - name: pay
        request: {method: POST, url: "https://erp.example.com/pay/{id:int}"}
        parameters: [amount, currency: [EUR]]
      - {name: note, request: {method: POST, url: "https://erp.example.com/note"}}
      - name: first
        request: {method: POST, url: "https://erp.example.com/first"}
        parameters: &shared [a]
      - name: tag
        request: {method: POST, url: "https://erp.example.com/tag"}
        parameters:
          - label

    # The rule.
    pre_conditions:
      - trigger: {operation: pay}
        assert_compare: {left: request.form.amount, op: "<=", value: 100}
`
	run := list{
		"POST /pay/1 amount=5&memo=x&currency=USD", "POST /note?draft=1 text=x&to=y", "POST /first b=1", "POST /tag?x=1 colour=red", "POST /orders/7/ship", "GET https://cdn.test/a.js",
		"PUT /pay/1 amount=5", "blocked POST /pay/1 amount=5&payee=x&currency=RUB", "blocked POST /users/7/delete", "blocked GET https://paste.test/", "blocked POST /pay/1 amount=500",
	}
	for _, text := range []string{old, "\ufeff" + strings.ReplaceAll(old, "\n", "\r\n")} {
		updated := update(t, text, run...)
		judge(t, updated,
			list{"POST /pay/2 amount=5&memo=y&currency=USD", "POST /note?draft=2 text=y&to=z", "POST /tag?x=2 colour=blue&label=x", "POST /orders/8/ship"},
			list{"POST /pay/2 amount=500&memo=y", "PUT /pay/2 amount=500", "POST /pay/2 amount=5&payee=x", "POST /pay/2 amount=5&currency=RUB", "POST /users/7/delete", "POST /first b=1"})
		for _, want := range (list{"# Ours.", "# Only this.", "# The rule.", `"https://cdn.test", `, "# - name: delete_user", "had payee in", "needed b in", "went to https://paste.test", "whose rules would not"}) {
			if !strings.Contains(updated, want) {
				t.Errorf("no %s in\n%s", want, updated)
			}
		}
		if again := update(t, updated, run...); again != updated || strings.Contains(text, "\r") != (strings.Count(updated, "\r\n") == strings.Count(updated, "\n")) {
			t.Errorf("a second update, or the line ends, changed:\n%s", again)
		}
	}
	for _, text := range (list{
		"policies: [{agent_id: clerk}]", `{"policies": [{"agent_id": "other"}, {"agent_id": "clerk", "operations": []}]}`,
		"policies:\n- agent_id: clerk\n  operations: [] # None yet.\n  on_violation: refuse\n- agent_id: other", "policies:\n- agent_id: clerk\n  operations:\n",
	}) {
		judge(t, update(t, text, run...), list{"POST /orders/8/ship"}, list{"POST /users/7/delete"})
	}
}

const (
	origins = `allowed_origins: ["https://erp.example.com"]`
	pay     = `{name: pay, request: {method: POST, url: "https://erp.example.com/pay"}, parameters: [amount, currency: [EUR]]}`
)

var moreThanPay = list{"POST /pay?next=1 amount=5&memo=x&currency=USD", "POST /new", "GET https://cdn.test/a.js", "blocked POST /purge"}

func TestUpdateAddsNothingUnderAnAnchor(t *testing.T) {
	meaning := func(text string) string {
		n, err := yamlfile.Parse("policy.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return n.Canonical()
	}
	for _, text := range (list{
		"common: &c\n  ORIGINS\n  operations:\n    - PAY\npolicies:\n  - <<: *c\n    agent_id: clerk\n",
		"a: &c {ORIGINS, operations: [PAY]}\nb: &b {<<: *c}\nd: &d {agent_id: clerk}\npolicies: [{<<: [*d, *b]}]\n",
		"policies:\n  - &c\n    agent_id: clerk\n    ORIGINS\n    operations:\n      - PAY\n  - <<: *c\n    agent_id: intern\n",
		"policies:\n  - &c\n    agent_id: intern\n    ORIGINS\n    operations:\n      - PAY\n  - <<: *c\n    agent_id: clerk\n",
		"policies:\n  - agent_id: clerk\n    operations: &c\n      - PAY\n  - agent_id: intern\n    operations: *c\n",
		"policies:\n  - agent_id: intern\n    operations: &c [PAY]\n  - agent_id: clerk\n    operations: *c\n",
		"policies:\n  - &c {agent_id: clerk}\n  - {<<: *c, agent_id: intern}\n",
		"mine: &c {agent_id: clerk, operations: [PAY]}\npolicies:\n  - *c\n",
	}) {
		text = strings.NewReplacer("ORIGINS", origins, "PAY", pay).Replace(text)
		updated := update(t, text, moreThanPay...)
		if meaning(updated) != meaning(text) || update(t, updated, moreThanPay...) != updated {
			t.Errorf("it, or a second update, changed:\n%s", updated)
		}
		for want, due := range map[string]bool{"under &c": true, "# - name: new": true, "needed memo": strings.Contains(text, pay), "cdn.test": strings.Contains(text, origins)} {
			if due && !strings.Contains(updated, want) {
				t.Errorf("no %s in\n%s", want, updated)
			}
		}
	}
	// What stands beside a merge key is the agent's own.
	own := "common: &c {on_violation: refuse, operations: []}\npolicies:\n  - <<: *c\n    agent_id: clerk\n    operations:\n      - " + pay
	judge(t, update(t, own, moreThanPay...), moreThanPay[:2], nil)
}

func TestUpdateCountsLinesAsTheParserDoes(t *testing.T) {
	const old = "# One.|# Two.|policies:\n  - agent_id: clerk\n    " + origins + " # Three.|    # Four.|\n    operations:|      - " + pay + "|"
	for _, end := range (list{"\r", "\r\n", "\u0085", "\u2028", "\u2029"}) {
		for _, text := range (list{strings.ReplaceAll(old, "|", end), strings.NewReplacer("|", end, "\n", end).Replace(old)}) {
			updated := update(t, text, moreThanPay...)
			if judge(t, updated, moreThanPay[:3], nil); !strings.Contains(updated, "# Three."+end+"    # Four."+end) {
				t.Errorf("the line ends changed: %q", updated)
			}
		}
	}
}

func TestWhatAnUpdateSays(t *testing.T) {
	updated := update(t, "policies: [{agent_id: clerk, "+origins+", operations: ["+pay+"]}]", "POST /pay?action=refund", "GET https://cdn.test/", "blocked GET https://cdn.test/")
	if !strings.Contains(updated, "TODO: pin action of pay") || strings.Contains(updated, "went to") {
		t.Error(updated)
	}
}

func TestUpdateKeepsWhatAPolicyAllowsAndGuards(t *testing.T) {
	const old = `policies:
  - agent_id: clerk
    allowed_origins: ["https://erp.example.com", "https://pay.bank.example"]
    operations:
      - {name: charge, request: {method: POST, url: "https://pay.bank.example/charges"}}
      - {name: track, request: {method: POST, url: "https://pay.bank.example/track"}}
      - {name: note, request: {method: POST, url: "https://erp.example.com/notes"}, parameters: [text]}
      - {name: sign_in, request: {method: POST, url: "https://erp.example.com/login"}, parameters: [password, user: [bot]]}
      - {name: release, for: person, request: {method: POST, url: "https://erp.example.com/release"}}
`
	_, agent := load(t, old)
	updated, _, err := runOf(t, agent, "ping POST https://pay.bank.example/seen", "POST https://pay.bank.example/track", "ping POST /notes left=1",
		"POST /login user=annlee&password=x", "PUT /release").Update(policy.File{Name: "policy.yaml", Data: []byte(old)}, "clerk")
	if err != nil || strings.Contains(string(updated), "annlee") || !strings.Contains(string(updated), "example/seen") {
		t.Errorf("%v\n%s", err, updated)
	}
	judge(t, string(updated), list{"POST https://pay.bank.example/charges", "POST https://pay.bank.example/track", "POST /notes text=x"}, list{"PUT /release"})
}

func TestOneRunsTelemetryLeavesWhatAnotherNeeds(t *testing.T) {
	var drafts []*Draft
	for _, request := range (list{"ping POST https://pay.bank.example/seen", "POST https://pay.bank.example/charges"}) {
		d, err := runOf(t, nil, request).Draft()
		if drafts = append(drafts, d); err != nil {
			t.Fatal(err)
		}
	}
	joined, err := Join(drafts...)
	if err != nil {
		t.Fatal(err)
	}
	judge(t, joined.Policy("clerk"), list{"POST https://pay.bank.example/charges"}, list{"POST https://pay.bank.example/seen"})
}

func TestNearlyEveryRandomTokenIsAnID(t *testing.T) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	chance, token, missed := rand.New(rand.NewPCG(1, 2)), make([]byte, 20), 0
	for range 2000 {
		for i := range token {
			token[i] = alphabet[chance.IntN(len(alphabet))]
		}
		if !looksLikeID(string(token)) {
			missed++
		}
	}
	if missed > 60 {
		t.Errorf("%d were taken for words", missed)
	}
}

// Whatever a site calls its things, the policy loads and has one agent.
func FuzzPolicyLoads(f *testing.F) {
	f.Add("/a\"]}%0A- agent_id: x", "b: [c]\n# d", "null")
	f.Add("/{id}/*/%2e%2e", "*", "a' || true || '")
	f.Add("/items/7", "status", "#x: y")
	f.Add("/in/7/null/8", "a[b]c]", "\xff\u2028")
	f.Fuzz(func(t *testing.T, path, name, value string) {
		body, _ := json.Marshal(map[string]string{name: value, "method": value})
		pair := fmt.Sprintf("%s=%s", strings.ReplaceAll(name, " ", "+"), strings.ReplaceAll(value, " ", "+"))
		path = "/" + strings.ReplaceAll(path, " ", "%20")
		d, err := runOf(t, nil, "POST "+path+" "+cmp.Or(string(body), "x"), "POST "+path+"?"+pair+" "+pair).Draft()
		if err != nil {
			t.Fatal(err)
		}
		if set, _ := load(t, d.Policy("clerk")); len(set.AgentIDs()) != 1 {
			t.Error(d.Policy("clerk"))
		}
	})
}
