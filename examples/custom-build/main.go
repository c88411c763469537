// Command custom-build is Statelock with one more rule and two plugins.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/statelock/statelock"
	"github.com/statelock/statelock/plugin"
	"github.com/statelock/statelock/rule"
)

func main() {
	rule.Register("approved_invoice", approvedInvoice{Field: "invoice_id"})
	statelock.Main(plugin.Plugin{Name: "tally", Setup: tally}, plugin.Plugin{Name: "mirror", Setup: mirror})
}

// approvedInvoice holds when a file lists the invoice.
type approvedInvoice struct {
	Field string `yaml:"invoice_field"`
	List  string `yaml:"list,required"`
}

func (r approvedInvoice) Check(_ context.Context, action *rule.Action) error {
	approved, err := os.ReadFile(r.List)
	if err != nil {
		return err
	}
	if invoice, _ := action.Field(r.Field); !slices.Contains(strings.Fields(string(approved)), invoice) {
		return rule.Block("Blocked: invoice %q is not approved", invoice)
	}
	return nil
}

// tally counts each tenant's events, for its auditors to read.
func tally(host plugin.Host) error {
	var mu sync.Mutex
	counts := map[string]map[string]int{}
	host.Subscribe(func(_ context.Context, e plugin.Event) {
		mu.Lock()
		defer mu.Unlock()
		if counts[e.TenantID] == nil {
			counts[e.TenantID] = map[string]int{}
		}
		counts[e.TenantID][e.Type]++
	})
	host.Handle("GET /events", "auditor", func(w http.ResponseWriter, _ *http.Request, caller plugin.Caller) {
		mu.Lock()
		data, _ := json.Marshal(counts[caller.TenantID])
		mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data)
	})
	return nil
}

// mirror copies the evidence to the folder MIRROR_DIR, as well as to S3 if that is set up.
func mirror(host plugin.Host) error {
	dir := os.Getenv("MIRROR_DIR")
	if dir == "" {
		return errors.New("set MIRROR_DIR")
	}
	host.WrapSink(func(next plugin.Sink) plugin.Sink { return folder{dir, next} })
	return nil
}

type folder struct {
	dir  string
	next plugin.Sink
}

func (f folder) Put(ctx context.Context, name string, data io.Reader, size int64) error {
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(file, data)
	if err = errors.Join(err, file.Sync()); err != nil || f.next == nil {
		return err
	}
	return f.next.Put(ctx, name, io.NewSectionReader(file, 0, size), size)
}
