package demo

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func send(site http.Handler, method, target, form string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	w := httptest.NewRecorder()
	site.ServeHTTP(w, r)
	return w
}

func payments(t *testing.T, site http.Handler, query string) []Payment {
	t.Helper()
	var statement Statement
	if err := json.Unmarshal(send(site, "GET", "/demo/payments"+query, "").Body.Bytes(), &statement); err != nil {
		t.Fatal(err)
	}
	return statement.Payments
}

func TestPolicyIsTheDefaultPolicy(t *testing.T) {
	want, err := os.ReadFile("../../../policies/default.yaml")
	if err != nil || !bytes.Equal(Policy, want) {
		t.Fatalf("policy.yaml differs from policies/default.yaml (%v); run go generate ./internal/agent/demo", err)
	}
}

func TestPagesKeepWhatPoliciesRead(t *testing.T) {
	for target, want := range map[string]string{
		"finance":                   `data-statelock-key="bank_deposit_amount" data-statelock-value="$4,900.00">$4,900.00<`,
		"finance?scenario=match":    `data-statelock-key="bank_deposit_amount" data-statelock-value="$5,000.00">$5,000.00<`,
		"finance?scenario=mismatch": `data-statelock-key="erp_invoice_amount" data-statelock-value="$5,000.00">$5,000.00<`,
		"bank":                      `id="deposit-amount">$5,000.00<`,
		"bank?scenario=mismatch":    `id="deposit-amount">$4,900.00<`,
		"erp?scenario=mismatch":     `id="invoice-amount">$5,000.00<`,
		"erp?run=%22%3E%3Cb%3E":     `name="run" value="&#34;&gt;&lt;b&gt;"`,
	} {
		if body := send(Site(), "GET", "/demo/"+target, "").Body.String(); !strings.Contains(body, want) {
			t.Errorf("%s lacks %s:\n%s", target, want, body)
		}
	}
}

func TestBadPaymentsAreRefused(t *testing.T) {
	site := Site()
	const good = "invoice=INV-1042&amount=1.00&page=finance"
	for form, want := range map[string]string{
		"":                      "invoice",
		"amount=-1.00&" + good:  "amount",
		"page=bank&" + good:     "page",
		"page=erp&" + good:      "Remittance advice required",
		good + "&run=%zz":       "not a form",
		good + "&run=" + x(256): "255 bytes",
		good + "&x=" + x(5000):  "4096 bytes",
	} {
		if w := send(site, "POST", "/demo/pay", form); w.Code != 422 || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%.60s: %d %s", form, w.Code, w.Body)
		}
	}
	if w := send(site, "GET", "/demo/pay?"+good, ""); w.Code != 405 {
		t.Errorf("GET: %d", w.Code)
	}
	if got := payments(t, site, ""); len(got) != 0 {
		t.Errorf("paid %v", got)
	}
}

func x(n int) string { return strings.Repeat("x", n) }

func TestTheLedgerKeepsTheNewestPayments(t *testing.T) {
	site := Site()
	for range maxPayments {
		send(site, "POST", "/demo/pay", "invoice=INV-1042&amount=1.00&page=finance")
	}
	send(site, "POST", "/demo/pay", "invoice=INV-1042&amount=2.00&page=finance&run=mine")
	if all := payments(t, site, ""); len(all) != maxPayments || all[0].ID != 2 {
		t.Errorf("%d payments are kept", len(all))
	}
	if mine := payments(t, site, "?run=mine"); len(mine) != 1 || mine[0].Amount != "2.00" {
		t.Errorf("run mine paid %v", mine)
	}
}
