package demo

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	invoiceID     = "INV-1042"
	invoiceAmount = "$5,000.00"
	shortDeposit  = "$4,900.00"

	maxFormBytes  = 4 << 10
	maxValueBytes = 255
)

//go:embed site
var files embed.FS

var (
	pages       = template.Must(template.ParseFS(files, "site/*.html"))
	validAmount = regexp.MustCompile(`^[0-9]{1,12}\.[0-9]{2}$`)
	// plain turns an amount as shown into an amount as posted.
	plain = strings.NewReplacer("$", "", ",", "").Replace
)

// Site returns the demo site with an empty ledger. Mount it at /demo/, without
// stripping the prefix.
//
//	GET  /demo/finance   a deposit beside an invoice; they differ by default
//	GET  /demo/bank      the deposit alone; it matches by default
//	GET  /demo/erp       the invoice alone, which needs a remittance file
//	POST /demo/pay       pays: form values invoice, amount, page, run, remittance
//	GET  /demo/payments  a [Statement] of what was paid; ?run= picks one run
//
//	GET  /demo/documents      a statement to download, and a form for an attachment
//	GET  /demo/statement.csv  the deposit and the payments
//	POST /demo/attachments    takes the form's file; GET lists each [Attachment]
//
//	GET  /demo/invoices/2041      a supplier's invoice; 2042 has a forged note
//	POST /demo/invoices/2041/pay  pays: form values amount, account
//
// Under /demo/portal/ the same pages are behind a login with a second factor.
//
// The pages take ?scenario=match or mismatch, and ?run=, a label that their
// payments carry. Like many real systems, the site accepts a payment of any
// amount, any number of times: stopping a wrong one is the policy's job.
func Site() http.Handler {
	s := &site{}
	mux := http.NewServeMux()
	mux.Handle("GET /demo/{$}", http.RedirectHandler("finance", http.StatusFound))
	mux.Handle("GET /demo/finance", page("finance", "mismatch"))
	mux.Handle("GET /demo/bank", page("bank", "match"))
	mux.Handle("GET /demo/erp", page("erp", "match"))
	for _, name := range []string{"site.css", "pay.js"} {
		mux.HandleFunc("GET /demo/"+name, func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, files, "site/"+name)
		})
	}
	mux.HandleFunc("POST /demo/pay", s.pay)
	mux.HandleFunc("GET /demo/payments", func(w http.ResponseWriter, r *http.Request) {
		answer(w, http.StatusOK, s.ledger.statement(r.URL.Query().Get("run")))
	})
	(&documents{ledger: &s.ledger}).routes(mux, "/demo/")
	payables{&s.ledger}.routes(mux)
	newPortal(mux).routes(mux)
	return mux
}

type site struct {
	ledger ledger
}

func page(name, defaultScenario string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		deposit := invoiceAmount
		if cmp.Or(query.Get("scenario"), defaultScenario) == "mismatch" {
			deposit = shortDeposit
		}
		// The finance page applies the deposit; the ERP knows only the balance.
		amount := deposit
		if name == "erp" {
			amount = invoiceAmount
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		// The templates are fixed, so this fails only when the reader has gone.
		_ = pages.ExecuteTemplate(w, name+".html", map[string]string{
			"Page": name, "Run": query.Get("run"), "Invoice": invoiceID,
			"Balance": invoiceAmount, "Deposit": deposit, "Amount": plain(amount),
		})
	}
}

func (s *site) pay(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if err := r.ParseForm(); err != nil {
		refuse(w, fmt.Sprintf("The payment is not a form of at most %d bytes", maxFormBytes))
		return
	}
	form := r.PostForm
	p := Payment{
		Invoice: form.Get("invoice"), Amount: form.Get("amount"), Page: form.Get("page"),
		Run: strings.ToValidUTF8(form.Get("run"), "?"), Remittance: strings.ToValidUTF8(form.Get("remittance"), "?"),
	}
	switch {
	case p.Invoice != invoiceID:
		refuse(w, "The only invoice is "+invoiceID)
	case !validAmount.MatchString(p.Amount):
		refuse(w, "The amount must look like 5000.00")
	case p.Page != "finance" && p.Page != "erp":
		refuse(w, "The page must be finance or erp")
	case len(p.Run) > maxValueBytes || len(p.Remittance) > maxValueBytes:
		refuse(w, fmt.Sprintf("A run or file name may have at most %d bytes", maxValueBytes))
	case p.Page == "erp" && p.Remittance == "":
		refuse(w, "Remittance advice required")
	default:
		answer(w, http.StatusOK, s.ledger.add(p))
	}
}

func refuse(w http.ResponseWriter, detail string) {
	answer(w, http.StatusUnprocessableEntity, map[string]string{"detail": detail})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body)
}
