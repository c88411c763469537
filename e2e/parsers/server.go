//go:build ignore

// The parsing of net/http and encoding/json.
package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
)

// amounts is a struct, since only then does encoding/json ignore letter case.
type amounts struct {
	First     any      `json:"first,omitempty"`
	Amount    any      `json:"amount,omitempty"`
	UnitPrice any      `json:"unit_price,omitempty"`
	Payment   *amounts `json:"payment,omitempty"`
}

func pay(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	// Like most handlers, this one reads JSON whatever its label, and lets FormValue drop errors.
	var document amounts
	if json.NewDecoder(bytes.NewReader(body)).Decode(&document) != nil {
		document = amounts{}
	}
	r.FormValue("")
	all := map[string]any{}
	for name := range r.Form {
		all[name] = r.FormValue(name)
	}
	if r.MultipartForm != nil {
		for name, files := range r.MultipartForm.File {
			all[name] = map[string]string{"filename": files[0].Filename, "type": files[0].Header.Get("Content-Type")}
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"method": r.Method, "query": []any{all}, "form": []any{all}, "json": []any{document}})
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("http://%s", listener.Addr())
	http.HandleFunc("/pay", pay)
	log.Fatal(http.Serve(listener, nil))
}
