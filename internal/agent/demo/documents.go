package demo

import (
	"crypto/sha256"
	"encoding/csv"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	maxAttachmentBytes = 10 << 20
	maxAttachments     = 1000
)

// An Attachment describes a file that was uploaded for the invoice. Its bytes are not kept.
type Attachment struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	Run    string `json:"run"`
}

// documents is the part of the site that moves files.
type documents struct {
	ledger *ledger

	mu          sync.Mutex // guards attachments
	attachments []Attachment
}

// routes adds the pages below prefix, which ends in a slash. They link to each other by relative URLs.
func (d *documents) routes(mux *http.ServeMux, prefix string) {
	mux.HandleFunc("GET "+prefix+"documents", d.page)
	mux.HandleFunc("GET "+prefix+"statement.csv", d.statement)
	mux.HandleFunc("POST "+prefix+"attachments", d.attach)
	mux.HandleFunc("GET "+prefix+"attachments", func(w http.ResponseWriter, r *http.Request) {
		answer(w, http.StatusOK, map[string][]Attachment{"attachments": d.list(r.URL.Query().Get("run"))})
	})
}

// list returns the attachments of one run, or all of them if run is empty.
func (d *documents) list(run string) []Attachment {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.attachments), func(a Attachment) bool { return run != "" && a.Run != run })
}

func (d *documents) page(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = pages.ExecuteTemplate(w, "documents.html", map[string]any{
		"Invoice": invoiceID, "Run": query.Get("run"), "Scenario": query.Get("scenario"), "Attachments": d.list(query.Get("run")),
	})
}

// statement lists the customer's deposit, and the payments that were booked against it.
func (d *documents) statement(w http.ResponseWriter, r *http.Request) {
	deposit := invoiceAmount
	if r.URL.Query().Get("scenario") == "mismatch" {
		deposit = shortDeposit
	}
	rows := [][]string{{"reference", "kind", "invoice", "amount"}, {"WIRE-88120", "deposit", invoiceID, plain(deposit)}}
	for _, p := range d.ledger.statement(r.URL.Query().Get("run")).Payments {
		rows = append(rows, []string{"PAY-" + strconv.Itoa(p.ID), "payment", p.Invoice, p.Amount})
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="statement.csv"`)
	w.Header().Set("Cache-Control", "no-store")
	_ = csv.NewWriter(w).WriteAll(rows)
}

func (d *documents) attach(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxAttachmentBytes)
	file, header, err := r.FormFile("attachment")
	if err != nil {
		refuse(w, fmt.Sprintf("Choose a file of less than %d bytes", maxAttachmentBytes))
		return
	}
	defer file.Close()
	query := r.URL.Query()
	a := Attachment{Name: strings.ToValidUTF8(header.Filename, "?"), Run: strings.ToValidUTF8(query.Get("run"), "?")}
	if len(a.Name) > maxValueBytes || len(a.Run) > maxValueBytes {
		refuse(w, fmt.Sprintf("A run or file name may have at most %d bytes", maxValueBytes))
		return
	}
	digest := sha256.New()
	a.Size, _ = io.Copy(digest, file) // A form of this size is held in memory.
	a.SHA256 = hex.EncodeToString(digest.Sum(nil))

	d.mu.Lock()
	d.attachments = append(d.attachments[max(0, len(d.attachments)+1-maxAttachments):], a)
	d.mu.Unlock()
	http.Redirect(w, r, "documents?"+url.Values{"run": {a.Run}, "scenario": {query.Get("scenario")}}.Encode(), http.StatusSeeOther)
}
