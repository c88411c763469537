// Package web holds the pages that people use, and serves them from the binary.
//
// To add a page called NAME:
//
//  1. Write static/NAME/index.html. It needs only a head:
//
//     <!doctype html>
//     <html lang="en">
//     <meta charset="utf-8">
//     <meta name="viewport" content="width=device-width, initial-scale=1">
//     <title>Name · Statelock</title>
//     <link rel="icon" href="static/shell/icon.svg">
//     <link rel="stylesheet" href="static/shell/shell.css">
//     <script type="module" src="static/NAME/main.js"></script>
//
//  2. In main.js, await start from ../shell/shell.js. It draws the header, signs the
//     person in, and returns the page's main element and a client for the API. Build the
//     rest with h from ../shell/dom.js. The shared classes are in shell/shell.css.
//
//  3. Name the page in the call to [Mount], and guard its API routes by role.
//
// The files are public; whatever is private comes from the API. Addresses are relative,
// so that a reverse proxy may put the server under a prefix, and a page keeps its own
// state after the #. The content security policy forbids inline scripts, style
// attributes, innerHTML and every other origin. Setting element.style is allowed.
package web

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
)

//go:embed static
var files embed.FS

// Images come as blobs because an img element cannot send a key.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes spares us the host's MIME table: browsers refuse a module of another type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Mount serves each named page at /NAME, and the files of all pages under /static/.
func Mount(mux *http.ServeMux, pages ...string) {
	mux.HandleFunc("GET /static/{file...}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, r.PathValue("file"))
	})
	for _, page := range pages {
		mux.HandleFunc("GET /"+page, func(w http.ResponseWriter, r *http.Request) {
			serve(w, r, page+"/index.html")
		})
		mux.HandleFunc("GET /"+page+"/{$}", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "../"+page)
			w.WriteHeader(http.StatusFound)
		})
	}
}

// Static returns the files under static/, for a report that embeds the shared styles.
func Static() fs.FS {
	static, _ := fs.Sub(files, "static") // It fails only for a malformed name.
	return static
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	contentType, public := contentTypes[path.Ext(name)]
	data, err := fs.ReadFile(Static(), name)
	if !public || err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	_, _ = w.Write(data) // It fails when the caller has gone.
}
