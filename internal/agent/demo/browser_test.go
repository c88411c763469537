package demo

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/chromium"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ungoverned serves the site and the session routes as Statelock does, but
// hands out a bare Chromium.
func ungoverned(t *testing.T, site http.Handler) *httptest.Server {
	mux := http.NewServeMux()
	mux.Handle("/demo/", site)
	mux.HandleFunc("POST /sessions", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"session_id":"s","ws_url":"ws://%s/browser"}`, r.Host)
	})
	browser, err := chromium.Launch(t.Context(), chromium.Options{Path: os.Getenv("STATELOCK_CHROMIUM_PATH")})
	must(t, err)
	mux.HandleFunc("/browser", func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		go func() {
			for pipe := bufio.NewReader(browser); ; {
				data, err := pipe.ReadBytes(0)
				if err != nil || conn.Write(t.Context(), websocket.MessageText, data[:len(data)-1]) != nil {
					return
				}
			}
		}()
		for {
			_, data, err := conn.Read(t.Context())
			if err != nil {
				return
			}
			_, _ = browser.Write(append(data, 0))
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() { server.Close(); browser.Close() })
	return server
}

func TestPagesPayInABareBrowser(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	site := Site()
	server := ungoverned(t, site)
	c, err := dial(ctx, server.URL+"/browser")
	must(t, err)
	defer c.close()

	pay := func(want string) {
		t.Helper()
		must(t, c.click(ctx, "#mark-paid"))
		var shown struct {
			Result struct {
				Value string `json:"value"`
			} `json:"result"`
		}
		must(t, c.call(ctx, "Runtime.evaluate", object{"awaitPromise": true, "expression": `new Promise(function poll(done) {
			const text = document.getElementById("status").innerText;
			text ? done(text) : setTimeout(poll, 5, done);
		})`}, &shown))
		if shown.Result.Value != want {
			t.Fatalf("the page shows %q, want %q", shown.Result.Value, want)
		}
	}
	open := func(page string) {
		t.Helper()
		c.session = ""
		must(t, c.open(ctx, server.URL+"/demo/"+page))
	}

	for _, page := range []string{"finance", "finance?scenario=match&run=r", "finance?scenario=match&run=r"} {
		open(page)
		pay("Reconciliation complete")
	}
	open("erp")
	pay("Remittance advice required")
	file := filepath.Join(t.TempDir(), "advice.pdf")
	must(t, os.WriteFile(file, []byte("%PDF-1.4"), 0o600))
	input, err := c.find(ctx, "#remittance")
	must(t, err)
	must(t, c.call(ctx, "DOM.setFileInputFiles", object{"nodeId": input, "files": []string{file}}, nil))
	pay("Reconciliation complete")

	want := []Payment{
		{1, "INV-1042", "4900.00", "finance", "", "", ""},
		{2, "INV-1042", "5000.00", "finance", "r", "", ""},
		{3, "INV-1042", "5000.00", "finance", "r", "", ""},
		{4, "INV-1042", "5000.00", "erp", "", "advice.pdf", ""},
	}
	if got := payments(t, site, ""); !slices.Equal(got, want) {
		t.Errorf("paid %v, want %v", got, want)
	}
}

func TestCheckFailsWhenNothingGovernsTheBrowser(t *testing.T) {
	err := Check(t.Context(), Options{URL: ungoverned(t, Site()).URL})
	if err == nil || !strings.Contains(err.Error(), "should have been blocked") {
		t.Fatalf("error %v", err)
	}
}
