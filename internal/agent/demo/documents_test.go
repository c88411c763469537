package demo

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func attach(t *testing.T, site http.Handler, name, content string) *httptest.ResponseRecorder {
	t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("attachment", name)
	must(t, err)
	_, err = part.Write([]byte(content))
	must(t, err)
	must(t, form.Close())
	r := httptest.NewRequest("POST", "/demo/attachments?run=mine", &body)
	r.Header.Set("Content-Type", form.FormDataContentType())
	w := httptest.NewRecorder()
	site.ServeHTTP(w, r)
	return w
}

func TestAttachmentsAreKeptByRun(t *testing.T) {
	site := Site()
	if w := attach(t, site, "large.pdf", x(maxAttachmentBytes)); w.Code != 422 {
		t.Errorf("a large file: %d", w.Code)
	}
	if w := attach(t, site, "<b>.pdf", "abc"); w.Code != 303 {
		t.Fatalf("%d %s", w.Code, w.Body)
	}
	for target, want := range map[string]string{
		"attachments":           `[{"name":"<b>.pdf","size":3,"sha256":"ba7816bf`,
		"attachments?run=other": `{"attachments":[]}`,
		"documents?run=mine":    "Received &lt;b&gt;.pdf (3 bytes)",
	} {
		if body := send(site, "GET", "/demo/"+target, "").Body.String(); !strings.Contains(body, want) {
			t.Errorf("%s lacks %s:\n%s", target, want, body)
		}
	}
}

func TestTheStatementShowsTheLedger(t *testing.T) {
	site := Site()
	send(site, "POST", "/demo/pay", "invoice=INV-1042&amount=2.00&page=finance")
	const want = "reference,kind,invoice,amount\nWIRE-88120,deposit,INV-1042,4900.00\nPAY-1,payment,INV-1042,2.00\n"
	if got := send(site, "GET", "/demo/statement.csv?scenario=mismatch", "").Body.String(); got != want {
		t.Errorf("the statement is %q", got)
	}
}
