package config

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/settings.md")

func TestDocsListEverySetting(t *testing.T) {
	const path, marker = "../../docs/settings.md", "<!-- Generated from here on by: go test ./internal/config -update -->\n"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	intro, _, _ := strings.Cut(string(data), marker)
	want := intro + marker
	for _, section := range [][2]string{
		{"common", "What most servers need"}, {"", "Features and limits"}, {"tuning", "Tuning\n\nLeave these alone unless a message names one."},
	} {
		want += "\n## " + section[1] + "\n\n| Variable | Default | Meaning |\n|---|---|---|\n"
		for field := range reflect.TypeFor[Settings]().Fields() {
			fallback, doc := field.Tag.Get("envDefault"), field.Tag.Get("doc")
			if field.Tag.Get("use") != section[0] {
				continue
			} else if fallback != "" {
				fallback = "`" + fallback + "`"
			}
			if field.Tag.Get("zero") == "ok" && !strings.Contains(doc, "With 0") {
				doc += " May be 0."
			}
			want += fmt.Sprintf("| `%s%s` | %s | %s |\n", prefix, field.Tag.Get("env"), fallback, doc)
		}
	}

	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(data) != want {
		t.Error("docs/settings.md is out of step with the code; run: go test ./internal/config -update")
	}
}
