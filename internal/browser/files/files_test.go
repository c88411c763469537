package files

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/browser/cdp"
)

func newUploads(t *testing.T, limits Limits) *Uploads {
	t.Helper()
	u, err := NewUploads(t.TempDir(), limits)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestANameIsOnlyAName(t *testing.T) {
	u := newUploads(t, Limits{100, 1000})
	contents := map[string]string{}
	for _, name := range []string{"a.pdf", "../../a.pdf", "/etc/a.pdf", `C:\Users\a.pdf`} {
		file, err := u.Take(Buffer{Name: name, Data: []byte(name)})
		if err != nil || file.Name != "a.pdf" || filepath.Dir(filepath.Dir(file.Path)) != u.dir {
			t.Fatalf("%s became %+v (%v)", name, file, err)
		}
		contents[file.Path] = name
	}
	for path, want := range contents {
		if got, _ := os.ReadFile(path); string(got) != want || len(contents) != 4 {
			t.Errorf("%s was overwritten with %s", want, got)
		}
	}
	for _, name := range []string{"", ".", "..", "a/..", "a/", "a\x00.pdf", "a\r\n.pdf", "\xff", strings.Repeat("é", 128)} {
		if _, err := u.Begin(name, ""); err == nil {
			t.Errorf("%q was taken as a name", name)
		}
	}
}

func TestAnUploadIsWholeOrGone(t *testing.T) {
	u := newUploads(t, Limits{File: 4, Session: 6})
	fails := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	id, _ := u.Begin("a", "")
	if err := u.Append(id, []byte("abc")); err != nil {
		t.Fatal(err)
	}
	if _, found := u.Find(u.open[id].path); found {
		t.Error("an unfinished file can be given to a page")
	}
	fails(u.Append(id, []byte("de")), "MAX_FILE_BYTES")
	_, err := u.End(id)
	fails(err, "no upload")

	file, err := u.Take(Buffer{Name: "a", Data: []byte("abcd")})
	if err != nil || file.Size != 4 || !strings.HasPrefix(file.SHA256, "88d4266f") {
		t.Fatalf("after a failed upload: %+v (%v)", file, err)
	}
	fails(u.Append(filepath.Base(filepath.Dir(file.Path)), nil), "no upload")
	_, err = u.Take(Buffer{Name: "b", Data: []byte("abc")})
	fails(err, "MAX_SESSION_BYTES")
	_, err = u.Take(Buffer{Type: referenceType, Data: []byte(u.dir)})
	fails(err, "path of an upload")

	for _, test := range []struct {
		offset, length int64
		want           string
		last           bool
	}{{0, 3, "abc", false}, {3, 1, "d", true}, {1, 1 << 62, "bcd", true}, {9, 1, "", true}} {
		if data, last, err := file.Read(test.offset, test.length); string(data) != test.want || last != test.last || err != nil {
			t.Errorf("%+v: got %q, %v, %v", test, data, last, err)
		}
	}
	_, _, err = file.Read(-1, 1)
	fails(err, "offset")
}

func TestTheTypeComesFromTheBytes(t *testing.T) {
	var workbook bytes.Buffer
	archive := zip.NewWriter(&workbook)
	for _, name := range []string{"[Content_Types].xml", "docProps/app.xml", "xl/workbook.xml"} {
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		_, _ = w.Write(make([]byte, 20_000))
	}
	_ = archive.Close()
	for content, want := range map[string]string{
		"%PDF-1.7\n":                          "application/pdf",
		"\ufeff\r\n%PDF-1.4":                  "application/pdf",
		"MZ\x90\x00%PDF-1.7":                  "application/vnd.microsoft.portable-executable",
		"\x7fELF\x02\x01\x01%PDF-1.7":         "application/x-elf",
		"#!/bin/sh\n# %PDF-1.7\n":             "text/x-shellscript",
		"<html><script></script>%PDF-1.7":     "text/html",
		"\ufeffinvoice,amount\r\nINV-1,5\r\n": "text/csv",
		"":                                    "text/plain",
		workbook.String():                     "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
	} {
		if got := contentType([]byte(content)); got != want {
			t.Errorf("%.40q is %s, want %s", content, got, want)
		}
	}
}

func TestPlaywrightsBuffersAreReadInEachFormat(t *testing.T) {
	const function = "([injected, node, files]) => " + setInputFiles
	object := func(id string) cdp.Object { return cdp.Object{"objectId": id} }
	inline := func(argument string) []byte {
		return cdp.Encode(cdp.Object{
			"functionDeclaration": `(utilityScript, ...handles) => utilityScript.evaluate(true, true, "` + function + `", [` + argument + `], handles)`,
			"arguments":           []any{object("utility"), object("injected"), object("input")},
		})
	}
	const earlier = `{"a":[{"h":0},{"h":1},{"a":[{"o":[{"k":"name","v":"a.txt"},{"k":"mimeType","v":"text/plain"},` +
		`{"k":"buffer","v":"YWJj"},{"k":"lastModifiedMs","v":{"v":"undefined"}}],"id":3}],"id":2}],"id":1}`
	const later = `["a",{"h":0},{"h":1},["a",["o","name","a.txt","mimeType","text/plain","buffer","YWJj"]]]`
	separate := `{"functionDeclaration":"(utilityScript, ...args) => utilityScript.evaluate(...args)","arguments":[{"objectId":"utility"},` +
		`{"value":true},{"value":true},{"value":"` + function + `"},{"value":1},{"value":` + earlier + `},{"objectId":"injected"},{"objectId":"input"}]}`
	for _, params := range [][]byte{[]byte(separate), inline(earlier), inline(later)} {
		input, buffers := FromPlaywright(params)
		if input != "input" || !reflect.DeepEqual(buffers, []Buffer{{"a.txt", "text/plain", []byte("abc")}}) {
			t.Errorf("%s: got %s and %v", params, input, buffers)
		}
	}
	for _, argument := range []string{
		"", "[]", `["a",{"h":0},{"h":1},["a"]]`, strings.Replace(later, `"h":1`, `"h":2`, 1), strings.Replace(later, "YWJj", "!", 1),
	} {
		if _, buffers := FromPlaywright(inline(argument)); buffers != nil {
			t.Errorf("%s: got %v", argument, buffers)
		}
	}
}
