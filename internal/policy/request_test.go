package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

func post(url, contentType, body string) policy.Request {
	return policy.Request{Method: "POST", URL: url, Headers: map[string]string{"content-type": contentType}, Body: []byte(body)}
}

func form(body string) policy.Request { return post(erp, "application/x-www-form-urlencoded", body) }
func json(body string) policy.Request { return post(erp, "application/json; charset=UTF-8", body) }

// multipart takes each part as what follows "form-data; ".
func multipart(parts ...string) policy.Request {
	body := ""
	for _, p := range parts {
		body += "--xyz\nContent-Disposition: form-data; " + p + "\n"
	}
	return post(erp, "multipart/form-data; boundary=xyz", strings.ReplaceAll(body+"--xyz--\n", "\n", "\r\n"))
}

func with(r policy.Request, header, value string) policy.Request {
	r.Headers[header] = value
	return r
}

func unreadable(r policy.Request) policy.Request {
	r.BodyUnreadable = true
	return r
}

// nowhere is the observation of a request that no action led to.
var nowhere policy.Observation

// counted returns v once its claims have been put to the ledger.
func counted(t *testing.T, ledger *policy.Ledger, v policy.Verdict, approved []policy.Objection) policy.Verdict {
	refusals, err := ledger.Reserve(t.Context(), policy.Reservation{Claims: v.Claims, Approved: approved, At: time.Now()})
	if err != nil {
		t.Fatal(err)
	}
	return v.Refusing(refusals...)
}

func TestRequestFields(t *testing.T) {
	const twice, five = "more than once", "name=\"amount\"\n\n5"
	for _, c := range []struct {
		field   string
		request policy.Request
		want    string
	}{
		{"form.amount", form("tag=a&tag=b&%61mount=%245.00&note=100%&amount_due=9"), allowed},
		{"form.amount", form("amount=11"), "request.form.amount (11) <= 10 is false"},
		{"form.amount", form("other=5"), "missing: request.form.amount"},
		{"form.amount", form("amount=5&amount=99"), twice},
		{"form.amount", form("amount=5&AMOUNT=99"), twice},
		{"form.amount", form("amount=5&amount[]=99"), twice},
		{"form.amount", form("amount=5&+amount=99"), twice},
		{"form.amount", form("amount=5&amount%00x=99"), twice},
		{"form.amount", form("amount=5&x=1;amount=99"), twice},
		{"form.a_b", form("a_b=5&a.b=99"), twice},
		{"form.pay[amount]", form("pay%5Bamount%5D=5&pay%5Bto%5D=x"), allowed},
		{"form.amount", post(erp+"?amount=99", "application/x-www-form-urlencoded", "amount=5"), twice},
		{"form.amount", form("amount=(9000)"), "in brackets"},
		{"json.amount", json(`{"amount": "($9,000.00)"}`), "in brackets"},
		{"form.amount", form("amount=-9000"), allowed},
		{"form.amount", form("amount=5e9"), "not an amount"},
		{"form.amount", form("amount=Infinity+5"), "not an amount"},
		{"form.amount", post(erp, "text/plain", "amount=5"), "missing"},
		{"form.amount", post(erp, "application/x-www-form-urlencoded; charset=ibm037", "amount=5"), "not in UTF-8"},
		{"form.amount", with(form("amount=5"), "Content-Encoding", "gzip"), "compressed"},
		{"form.amount", unreadable(form("amount=5")), "could not be read"},
		{"form.amount", multipart(five, "name=\"scan\"; filename=\"a.pdf\"\n\n%PDF"), allowed},
		{"form.amount", multipart(five, five), twice},
		{"form.amount", multipart("name=\"amount\"; filename=\"\"\n\n5"), "it is a file"},
		{"form.amount", multipart("name=\"amount\"\nContent-Transfer-Encoding: base64\n\n5"), "is encoded"},
		{"form.amount", multipart(five, "name=\"amount\"; name*=UTF-8''x\n\n99"), "malformed"},
		{"form.amount", multipart(five, "name=\"x\"\n\na--xyz\nContent-Disposition: form-data; name=\"amount\"\n\n99"), "malformed"},
		{"form.amount", post(erp, "multipart/form-data; boundary=xyz", "--xyz\r\nContent-Disposition: form-data; name=amount\r\n\r\n5"), "malformed"},
		{"form.amount", multipart(five, "name='amount'\n\n99"), "malformed"},
		{"form.amount", multipart(five, "name=\"x; name=amount\"\n\n99"), "malformed"},
		{"form.amount", multipart(five, "name=\"\\amount\"\n\n99"), "malformed"},
		{"form.amount", multipart("name=\"amount\"\nContent-Length: " + strings.Repeat("0", 1000) + "1\n\n5"), "malformed"},
		{"form.amount", multipart("name=\"amount\"\nContent-Type: application/octet-stream\n\n5"), "is encoded"},
		{"form.amount", multipart(five, "name=\"form:it's; é\"; filename=\"a; 'b' %22c%22.pdf\"\n\n"), allowed},
		{"form.amount", with(multipart(five), "content-type", "multipart/form-data; xboundary=b; boundary=xyz"), "one plain boundary"},
		{"form.amount", with(multipart(five), "content-type", "multipart/form-data; boundary=b; boundary*=UTF-8''xyz"), "one plain boundary"},
		{"form.amount", with(multipart(five), "content-type", "multipart/mixed; boundary=xyz"), "under a spelling"},
		{"form.amount", multipart(append(slices.Repeat([]string{"name=x\n\n"}, 1000), five)...), "first 1,000"},
		{"form.amount", form(strings.Repeat("x=&", 999) + "amount=5&y="), allowed},
		{"form.amount", form(strings.Repeat("x=&", 1000) + "amount=5"), "first 1,000"},
		{"form.amount", with(form("amount=5"), "Cookie", "id=1; amount=99"), "a cookie has the same name"},
		{"form.a_b", with(form("a_b=5"), "Cookie", "a.b=99"), "a cookie has the same name"},
		{"form.amount", with(form("amount=5"), "Cookie", "amount=5; Amount=99; amount_due=99"), allowed},
		{"form.amount", form("amount=5;x"), twice},
		{"form.amount", form("amount=5%"), "not escaped"},
		{"form.amount", form("amount=5%00"), "NUL"},
		{"form.amount", form("\ufeffamount=99&amount=5"), twice},
		{"form.amount", form("amount=5&%u0061mount=99"), twice},
		{"form.a_b", form("a_b=5&a.b[]=99"), twice},
		{"form.pay[sum]", form("pay[sum]=5&pay]sum=99"), twice},
		{"form.pay[sum]", form("pay[sum]=5&pay[sum]x=99"), twice},
		{"form.pay[sum]", form("pay[sum]=5&pay[sum(1i)]=99"), twice},
		{"form.pay[sum]", form("pay[sum]=5&pay[tags][]=99&pay[lines][0].sum=99"), allowed},
		{"form.lines[0][sum]", form("lines[][sum]=99&lines[0][sum]=5"), twice},
		{"json.amount", json(`{"amount": 5, "payment": {"amount": 99}}`), "which Rails prefers"},
		{"json.amount", post(erp+"?payment[amount]=99", "application/json", `{"amount": 5}`), "which Rails prefers"},
		{"json.amount", json(`{"amount": 5, "payment": {"amount": 5}, "params": {"amount": 99}}`), allowed},
		{"json.payment.amount", json(`{"amount": 99}`), "where Rails would put it"},
		{"json.amount", post(erp, "", `{"amount": 5, "x": "&amount=99&"}`), twice},
		{"json.amount", post(erp, "text/x-json", `{"amount": 99}`), "is false"},
		{"json.amount", form(`{"amount": 5, "amount": 99}`), "looks like JSON"},
		{"form.pay[sum]", with(form("pay[sum]=5"), "Cookie", "pay=5"), "a cookie has the same name"},
		{"json.amount", post(erp, "image/png", `{"amount": 99}`), "looks like JSON"},
		{"query.amount", post(erp+"?amount=5#&amount=99", "", ""), allowed},
		{"query.amount", post(erp+"?amount=5", "application/json", `{"amount": 99}`), twice},
		{"query.amount", post(erp+"?amount=5", "", "amount=99"), twice},
		{"json.amount", json(`{"amount": 1e1, "old": {"amount": 99}}`), allowed},
		{"json.amount", post(erp, "text/plain", `{"\u0061mount": "5.00"}`), allowed},
		{"json.amount", json(`{"amount": 10.00000000000000000001}`), "is false"},
		{"json.amount", json(`{"amount": 1e99999}`), "out of range"},
		{"json.lines.1.sum", json(`{"lines": [{"sum": 99}, {"sum": 5}]}`), allowed},
		{"json.0.sum", json(`[{"sum": 5}]`), allowed},
		{"json.amount", json(`{"amount": 5, "amount": 99}`), "repeats a key"},
		{"json.amount", json(`{"amount": 5, "Amount": 99}`), twice},
		{"json.pay.sum", json(`{"pay": {"sum": 5}, "PAY": {}}`), twice},
		{"json.pay.sum", json(`{"pay.sum": 5, "pay": {"sum": 99}}`), twice},
		{"json.amount", json(`{"amount": [5]}`), "not one value"},
		{"json.amount", json(`{"amount": null}`), "it is null"},
		{"json.amount", json(`{"amount": 5} {"amount": 99}`), "not valid JSON"},
		{"json.amount", json(`{"amount": 5`), "not valid JSON"},
		{"json.amount", json(strings.Repeat("[", 5000)), "too deeply nested"},
		{"json.amount", form(`{"amount": 5, "x": "a&b=c"}`), allowed},
		{"json.amount", form(`{"amount": 5, "x": "&amount=99&"}`), twice},
		{"form.amount", form(`{"amount": 99, "x": "&amount=5&"}`), "under a spelling"},
	} {
		a := agent(t, `pre_conditions: [{trigger: {request: {method: post, url_contains: /pay}},
			assert_compare: {left: "request.`+c.field+`", op: "<=", value: 10}}]`)
		v := a.Request(c.request, nowhere, nil)
		expect(t, c.request.URL+" "+string(c.request.Body[:min(200, len(c.request.Body))]), v, c.want)
	}
}

func TestRequestTriggers(t *testing.T) {
	a := agent(t, `target_url_contains: /elsewhere, pre_conditions: [
		{trigger: {request: {method: [DELETE, GET], url_contains: "https://erp.example.com/pay"}}, deny: {}}]`)
	const denied, hidden = "denies this request", "may hold a method override"
	for name, c := range map[string]struct {
		request policy.Request
		want    string
	}{
		"the method":         {policy.Request{Method: "delete", URL: "https://erp.example.com//%70ay/7?secret"}, denied},
		"HEAD as GET":        {policy.Request{Method: "HEAD", URL: erp}, denied},
		"another URL":        {policy.Request{Method: "DELETE", URL: "https://erp.example.com/drafts"}, allowed},
		"another method":     {form("method=delete&payment_method=delete"), allowed},
		"header override":    {with(form(""), "x-http-method-override", "PUT, delete"), denied},
		"query override":     {post(erp+"?_method=DELETE", "", ""), denied},
		"form override":      {form("_method=put&%5Fmethod=delete"), denied},
		"PHP's spelling":     {form(".method=delete"), denied},
		"untyped body":       {post(erp, "", "_method=delete"), denied},
		"multipart override": {multipart("name=\"_method\"\n\nDELETE"), denied},
		"JSON override":      {json(`{"_method": "DELETE"}`), denied},
		"cookie override":    {with(form(""), "Cookie", "_method=DELETE"), denied},
		"a ligature":         {form("_method=po%EF%AC%86"), hidden},
		"an upload":          {multipart("name=\"scan\"; filename=\"a.pdf\"\n\n"), allowed},
		"JSON to Laravel":    {post(erp, "application/x-www-form-urlencoded; x=/json", `{"_method": "PUT", "_method": "DELETE"}`), hidden},
		"broken JSON":        {json(`{"a": 1,}`), allowed},
		"in broken JSON":     {json(`{"_method": "DELETE",}`), hidden},
		"unreadable form":    {unreadable(form("")), hidden},
		"unreadable image":   {unreadable(post(erp, "image/png", "")), allowed},
	} {
		v := a.Request(c.request, nowhere, nil)
		expect(t, name, v, c.want)
		if watched := a.WatchesRequest(c.request.Method, c.request.URL); watched != (name != "another URL") || strings.Contains(v.Reason, "secret") {
			t.Errorf("%s: watched is %v, and the reason %q", name, watched, v.Reason)
		}
	}
	expect(t, "a click", a.Before(press, on("Pay", document("https://a.test/elsewhere", "")), nil), allowed)
}

func TestATriggerCoversWhatServersRouteAlike(t *testing.T) {
	const site, denied = "https://erp.example.com", "denies this request"
	for _, c := range []struct{ scope, method, path, want string }{
		{"/pay", "POST", "/pay.json", denied},
		{"/pay", "GET", "/index.php/pay", denied},
		{"/pay", "POST", "/payroll.json", allowed},
		{"/invoices.csv", "POST", "/invoices", denied},
		{"/invoices.csv", "GET", "/invoices", allowed},
		{"/invoices.csv", "GET", "/invoices?_method=POST", denied},
		{"/invoice/*/delete", "POST", "/invoice/7/delete", denied},
		{"/invoice/{id}/delete", "POST", "/index.php/invoice/7/delete.json", denied},
		{"/invoice/*/delete", "POST", "/invoice/7/save", allowed},
	} {
		a := agent(t, `pre_conditions: [{trigger: {request: {url_contains: "`+site+c.scope+`"}}, deny: {}}]`)
		expect(t, fmt.Sprint(c), a.Request(policy.Request{Method: c.method, URL: site + c.path}, nowhere, nil), c.want)
		if c.want == denied && !a.WatchesRequest(c.method, site+c.path) {
			t.Errorf("%v is not watched", c)
		}
	}
}

func TestRequestsAgainstThePage(t *testing.T) {
	a := agent(t, `target_url_contains: "https://erp.example.com/",
		fields: [{name: deposit, key: deposit, remember: true}],
		pre_conditions: [
			{trigger: &pay {request: {locale: de-DE}}, assert_field_equal: {left: request.form.amount, right: remembered.deposit}},
			{trigger: *pay, assert_field_equal: {left: request.form.to, right: payee}},
			{trigger: *pay, require_page_text: {values: [Approved]}}]`)
	if !a.Reads(erp, press).Text || a.Reads(erp, move).Text {
		t.Error("text is not read at activations alone")
	}
	mem := policy.Memory{"deposit": {Value: "€5,000.00"}}
	for name, c := range map[string]struct {
		body   string
		locked policy.Observation
		want   string
	}{
		"agrees":       {"amount=5.000,00&to=acme", on("Pay", document(erp, "Approved", "payee", "ACME")), allowed},
		"other amount": {"amount=5,000&to=acme", on("Pay", document(erp, "Approved", "payee", "ACME")), "did not equal remembered.deposit"},
		"other text":   {"amount=5000&to=acme", on("Pay", document(erp, "Draft", "payee", "ACME")), "missing: Approved"},
		"no click":     {"amount=5000&to=acme", nowhere, "missing: payee"},
		"another site": {"amount=5000&to=acme", on("Pay", document("https://evil.test/", "Approved", "payee", "ACME")), "missing: payee"},
	} {
		v := a.Request(form(c.body), c.locked, mem)
		expect(t, name, v, c.want)
	}
}

func TestLimits(t *testing.T) {
	a := agent(t, `pre_conditions: [
		{trigger: &pay {request: {method: POST}}, limit: {max: 3, per: session}},
		{trigger: *pay, limit: {sum: request.form.amount, max: 0.3, per: session}},
		{trigger: *pay, assert_compare: {left: request.form.amount, op: "!=", value: 0.15}}]`)
	var ledger policy.Ledger
	for _, step := range []struct{ amount, want string }{
		{"0.1", allowed},
		{"0.21", "total to 0.31, over the limit of 0.3"},
		{"-1", "is negative"},
		{"lots", "not an amount"},
		{"0.15", "is false"},
		{"0.2", allowed},
		{"0.01", "over the limit"},
		{"0", allowed},
		{"0", "its limit of 3 such requests"},
	} {
		expect(t, step.amount, counted(t, &ledger, a.Request(form("amount="+step.amount), nowhere, nil), nil), step.want)
	}
}

func FuzzRequest(f *testing.F) {
	for _, r := range []policy.Request{form("amount=5&a;b"), json(`{"amount": [1e3, {"a": null}]}`), multipart("name=\"amount\"\n\n5")} {
		f.Add(r.Headers["content-type"], string(r.Body))
	}
	a := agent(f, `pre_conditions: [{trigger: {request: {}}, limit: {sum: request.query.amount, max: 10, per: session}}]`)
	f.Fuzz(func(t *testing.T, contentType, body string) {
		if v := a.Request(post(erp+"?amount=11", contentType, body), nowhere, nil); v.Allowed {
			t.Errorf("%q, %q lifted the limit", contentType, body)
		}
	})
}

func TestAParameterInDoubtIsNotAbsent(t *testing.T) {
	for body, want := range map[string]bool{"other=1": true, "admin=1&admin=1": false, "admin[x]=1": false, "+admin=1": false} {
		a := agent(t, `pre_conditions: [{trigger: {request: {}}, assert: {expr: "!has(request.form.admin)"}}]`)
		if verdict := a.Request(form(body), nowhere, nil); verdict.Allowed != want {
			t.Errorf("%s: got %+v", body, verdict)
		}
	}
}

func TestAParameterElsewhereIsNotAbsent(t *testing.T) {
	const (
		draft  = "!has(request.form.status) || request.form.status == 'draft'"
		either = "(has(request.form.status) ? request.form.status : request.query.status) == 'publish'"
	)
	for rule, want := range map[string]string{draft: "gives it as request.query.status", either: allowed} {
		a := agent(t, `pre_conditions: [{trigger: {request: {}}, assert: {expr: "`+rule+`"}}]`)
		expect(t, rule, a.Request(post(erp+"?status=publish", "application/x-www-form-urlencoded", "title=x"), nowhere, nil), want)
	}
}

func TestAFileHasANameAndAType(t *testing.T) {
	a := agent(t, `pre_conditions: [{trigger: {request: {}}, assert: {expr:
		"!has(request.form.scan.filename) || request.form.scan.filename == 'a.pdf' && request.form.scan.type == 'application/pdf'"}}]`)
	file := func(input, name, media string) string {
		return fmt.Sprintf("name=\"%s\"; filename=\"%s\"\nContent-Type: %s\n\n", input, name, media)
	}
	pdf, decoy := file("scan", "a.pdf", "application/pdf"), []string{"name=scan.filename\n\na.pdf", "name=scan.type\n\napplication/pdf"}
	for name, c := range map[string]struct {
		parts []string
		want  string
	}{
		"as the rule asks":   {[]string{pdf}, allowed},
		"none chosen":        {[]string{file("scan", "", "application/octet-stream")}, allowed},
		"another name":       {[]string{file("scan", "a.exe", "application/pdf")}, "a.exe"},
		"another type":       {[]string{file("scan", "a.pdf", "text/html")}, "text/html"},
		"two files":          {[]string{pdf, pdf}, "more than once"},
		"an escape":          {[]string{file("scan", "a.exe%00.pdf", "application/pdf")}, "an escape"},
		"texts as a decoy":   {append(decoy, file("scan", "a.exe", "text/html")), "more than once"},
		"a decoy for a list": {append(decoy, file("scan[]", "a.exe", "text/html")), "under a spelling"},
		"texts of their own": {append(decoy, file("scan.file", "b.pdf", "application/pdf")), allowed},
	} {
		expect(t, name, a.Request(multipart(c.parts...), nowhere, nil), c.want)
	}
}

func TestAPointThatMayGroupThousands(t *testing.T) {
	const limit = `assert_compare: {left: request.%s.amount, op: "<=", value: 1000}`
	inJSON := func(body string) policy.Request {
		return policy.Request{Method: "POST", URL: erp, Headers: map[string]string{"Content-Type": "application/json"}, Body: []byte(body)}
	}
	for _, c := range []struct {
		source, locale string
		request        policy.Request
		want           string
	}{
		{"form", "", form("amount=9.000+%E2%82%AC"), "set a locale"},
		{"form", "locale: de-DE", form("amount=9.000+%E2%82%AC"), "is false"},
		{"form", "locale: en-US", form("amount=9.000"), allowed},
		{"form", "", form("amount=0.125"), allowed},
		{"json", "", inJSON(`{"amount": 9.125}`), allowed},
		{"json", "", inJSON(`{"amount": "9.125"}`), "set a locale"},
	} {
		a := agent(t, fmt.Sprintf(`pre_conditions: [{trigger: {request: {%s}}, `+limit+`}]`, c.locale, c.source))
		expect(t, string(c.request.Body)+" "+c.locale, a.Request(c.request, nowhere, nil), c.want)
	}
}

func TestOnlyASiteThatThePolicyNamesVouchesForARequestToAnother(t *testing.T) {
	for _, c := range []struct{ keys, page, want string }{
		{`target_url_contains: /pay`, "https://evil.test/pay", "on another site"},
		{`id: everywhere`, "https://evil.test/pay", "on another site"},
		{`target_url_contains: /pay`, "https://erp.example.com:8443/pay", allowed},
		{`target_url_contains: "https://portal.test/"`, "https://portal.test/pay", allowed},
		{`allowed_origins: ["https://portal.test", "https://erp.example.com"]`, "https://portal.test/pay", allowed},
	} {
		a := agent(t, c.keys+`, pre_conditions: [{trigger: {request: {}}, assert_field_equal: {left: request.form.amount, right: total}}]`)
		expect(t, c.keys+" at "+c.page, a.Request(form("amount=9000"), on("Pay", document(c.page, "", "total", "9000")), nil), c.want)
	}
}
