package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func upload(files ...policy.Content) policy.Action {
	return policy.Action{Activation: true, Upload: &policy.Upload{Files: files}}
}

func TestRestrictUploads(t *testing.T) {
	a := agent(t, `pre_conditions: [restrict_uploads: {extensions: [PDF, .tar.gz, .csv, .png], name_pattern: "inv", max_bytes: 10, max_files: 2,
		content_types: [Application/X-PDF, text/csv, image/*]}]`)
	page := on("Attach", document(erp, ""))
	good := policy.Content{Name: "inv.pdf", Size: 10, ContentType: "application/pdf"}
	for file, want := range map[policy.Content]string{
		good: allowed,
		{Name: "An inv.PDF", Size: 0, ContentType: "application/pdf"}:    allowed,
		{Name: "inv.tar.gz", Size: 1, ContentType: "image/png"}:          allowed,
		{Name: "inv.csv", Size: 1, ContentType: "text/plain"}:            allowed,
		{Name: "inv.csv", Size: 1, ContentType: "text/html"}:             "its content is text/html",
		{Name: "inv.pdf", Size: 1, ContentType: "application/x-elf"}:     "its content is application/x-elf",
		{Name: "inv.pdf.exe", Size: 1, ContentType: "application/pdf"}:   "does not end in .pdf or .tar.gz",
		{Name: "invpdf", Size: 1, ContentType: "application/pdf"}:        "does not end in",
		{Name: "statement.pdf", Size: 1, ContentType: "application/pdf"}: "name_pattern",
		{Name: "inv.pdf", Size: 11, ContentType: "application/pdf"}:      "max_bytes",
	} {
		expect(t, file.Name, a.Before(upload(good, file), page, nil), want)
	}
	expect(t, "three files", a.Before(upload(good, good, good), page, nil), "max_files")
	expect(t, "a click", a.Before(press, page, nil), allowed)
}

func TestFillingAFileInputIsNoClick(t *testing.T) {
	a := agent(t, `pre_conditions: [{trigger: {click_text: [Upload]}, require_page_text: {values: [Attached]}}]`)
	page, act := on("Upload a file", document(erp, "")), upload()
	expect(t, "an input", a.Before(act, page, nil), allowed)
	act.Upload.Dragged = true
	expect(t, "a drop", a.Before(act, page, nil), "Attached")
}

func TestRestrictDownloads(t *testing.T) {
	a := agent(t, `target_url_contains: "https://erp.example.com/", keep_files: true, pre_conditions: [{require_page_text: {values: [x]}},
		restrict_downloads: {url_pattern: "/export/", max_downloads: 2, max_bytes: 5, content_types: [text/csv]}]`)
	const elsewhere = "https://other.example/"
	for want, change := range map[string]func(*policy.Download){
		allowed:         func(*policy.Download) {},
		"max_downloads": func(d *policy.Download) { d.Number = 3 },
		"max_bytes":     func(d *policy.Download) { d.Size = 6 },
		"its content":   func(d *policy.Download) { d.ContentType = "application/zip" },
		"url_pattern":   func(d *policy.Download) { d.URL = elsewhere },
	} {
		d := policy.Download{URL: elsewhere + "export/a", Pages: []string{elsewhere, erp}, Number: 2}
		change(&d)
		expect(t, want, a.Download(d), want)
	}
	expect(t, "out of scope", a.Download(policy.Download{URL: elsewhere, Pages: []string{elsewhere}}), allowed)
	expect(t, "a file in scope", a.Download(policy.Download{URL: erp, Pages: []string{"about:blank"}}), "url_pattern")
	expect(t, "an unknown page", a.Download(policy.Download{URL: elsewhere}), "url_pattern")
	if !a.KeepsFiles([]string{elsewhere, erp}) || a.KeepsFiles([]string{elsewhere}) {
		t.Error("keep_files does not follow the policy's scope")
	}
}

func TestFaultsInFileRules(t *testing.T) {
	for entry, want := range map[string]string{
		`pre_conditions: [{trigger: {key: [Enter]}, restrict_uploads: {}}]`:     "takes no trigger",
		`post_conditions: [restrict_downloads: {}]`:                             "only in pre_conditions",
		`pre_conditions: [restrict_uploads: {extensions: ["*.pdf"]}]`:           "not one extension",
		`pre_conditions: [restrict_uploads: {extensions: []}]`:                  "at least one",
		`pre_conditions: [restrict_uploads: {content_types: [pdf]}]`:            "told from a file's bytes",
		`pre_conditions: [restrict_uploads: {max_files: -1}]`:                   "0 or more",
		`pre_conditions: [restrict_downloads: {url_pattern: "("}]`:              "not a regular expression",
		`pre_conditions: [restrict_downloads: {max_bytes: 1, on_fail: review}]`: "review",
	} {
		_, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte("policies: [{agent_id: a, " + entry + "}]")})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
}
