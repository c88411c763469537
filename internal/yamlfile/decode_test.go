package yamlfile_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/yamlfile"
)

type item struct {
	Pos     yamlfile.Pos      `yaml:"-"`
	Name    string            `yaml:"name,required"`
	On      bool              `yaml:"enabled"`
	Count   *int              `yaml:"count"`
	Expires *time.Time        `yaml:"expires"`
	Tags    []string          `yaml:"tags"`
	Labels  map[string]string `yaml:"labels"`
}

type file struct {
	Items []item `yaml:"items"`
}

const sample = `# A comment.
items:
  - &base
    name: 1.50
    enabled: yes
    count: 1_000
    tags: [a, "b c"]
  - <<: *base
    name: |
      two
      lines
    enabled: Off
    labels: {x: "1"}
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(sample, ""), "\x00") + "\x00"
	for name, data := range map[string]string{
		"clean": sample, "BOM": "\ufeff" + sample, "UTF-16": utf16,
		"CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "markers": "%YAML 1.1\n---\n" + sample + "...\n",
	} {
		var got file
		if err := yamlfile.Decode("f.yaml", []byte(data), &got); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for i := range got.Items {
			got.Items[i].Pos = yamlfile.Pos{}
		}
		want := []item{
			{Name: "1.50", On: true, Count: new(1000), Tags: []string{"a", "b c"}},
			{Name: "two\nlines\n", Count: new(1000), Tags: []string{"a", "b c"}, Labels: map[string]string{"x": "1"}},
		}
		if !reflect.DeepEqual(got.Items, want) {
			t.Errorf("%s: got %+v", name, got.Items)
		}
	}
}

func TestPlaces(t *testing.T) {
	var got file
	if err := yamlfile.Decode("f.yaml", []byte(sample), &got); err != nil {
		t.Fatal(err)
	}
	p := got.Items[0].Pos
	places := fmt.Sprint(p, p.Key("count"), p.Key("absent"), p.Item("tags", 1))
	if want := "f.yaml:4:5 f.yaml:6:5 f.yaml:4:5 f.yaml:7:15"; places != want {
		t.Errorf("got %s, want %s", places, want)
	}
}

func TestColonsInFlowStyle(t *testing.T) {
	var got item
	err := yamlfile.Decode("f", []byte(`{name: li:hover, tags: [http://localhost:8010, "a	 b"]}`), &got)
	if want := []string{"http://localhost:8010", "a\t b"}; err != nil || got.Name != "li:hover" || !reflect.DeepEqual(got.Tags, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTimestamps(t *testing.T) {
	for text, want := range map[string]string{
		"2030-01-31":                   "2030-01-31T00:00:00Z",
		"2030-01-31T12:00:00Z":         "2030-01-31T12:00:00Z",
		`"2030-01-31T12:00:00+02:00"`:  "2030-01-31T10:00:00Z",
		"2030-01-31 12:00:00":          "2030-01-31T12:00:00Z",
		"2030-1-31 2:00:00.5 -5":       "2030-01-31T07:00:00.5Z",
		"!!timestamp 2030-01-31T12:00": "2030-01-31T12:00:00Z",
	} {
		var got item
		if err := yamlfile.Decode("f", []byte("name: a\nexpires: "+text), &got); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if s := got.Expires.Format(time.RFC3339Nano); s != want {
			t.Errorf("%s: got %s, want %s", text, s, want)
		}
	}
}

func TestFaults(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for _, c := range []struct{ data, want string }{
		{"items:\n- nmae: a\n  enabled: maybe\n  tags: x\n  tags: []\n", `f:2:3: missing key "name"
f:2:3: unknown key "nmae"; did you mean "name"?
f:3:12: "enabled" must be true or false
f:4:9: "tags" must be a list, such as [a, b]
f:5:3: repeated key "tags"; it is first given on line 4`},
		{"zzz: 1", `f:1:1: unknown key "zzz"; expected one of: items`},
		{"items: [{name: a, labels: {k: a, k: b}}]", `repeated key "k"`},
		{"items: [{name: a, expires: 2030-02-30}]", "must be a date"},
		{"items:\n- name: #id\n", `f:2:3: "name" needs a value`},
		{"items:\n- name: a\n  tags:\n  - #id\n", "is empty"},
		{"items:\n- name: a: b\n", "f:2:10: invalid YAML"},
		{"items: [a,\n  b\n", "starts on line 1"},
		{"items:\n\t- name: a", "spaces, not tabs"},
		{"items:\n- name:\u00a0a\n  count: 1", "no-break spaces"},
		{"items: *none", "f:1:8: invalid YAML"},
		{"items: &a [*a]", "inside the value"},
		{"items: !!python/object x", "tag !!python/object"},
		{"items: []\n---\nitems: []", "f:2:1: a second YAML document"},
		{"- a", "the file must be a mapping"},
		{"items: caf\xe9", "not UTF-8"},
		{strings.Repeat("[", 100_000), "depth"},
		{strings.Repeat("- ", 100_000), "depth"},
		{strings.Repeat("[", 70) + strings.Repeat("]", 70), "64 levels deep"},
		{strings.Repeat("#", yamlfile.MaxBytes+1), "larger than 4 MiB"},
		{bomb, "once aliases are expanded"},
	} {
		err := yamlfile.Decode("f", []byte(c.data), &file{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q:\ngot  %v\nwant %s", c.data, err, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("? a\n: !!str &b {<<: [*b], c}\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := yamlfile.Decode("f", data, &file{}); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("no place in %q", err)
		}
	})
}

func TestABadFileGivesErrorsThatCanBeRead(t *testing.T) {
	for file, want := range map[string]string{
		strings.Repeat("a: 1\n", 50_000):         "more from here on are not shown",
		"? " + strings.Repeat("é", 1<<20) + "\n": "expected one of: a",
	} {
		var into struct {
			A int `yaml:"a"`
		}
		if err := yamlfile.Decode("f.yaml", []byte(file), &into); err == nil || len(err.Error()) > 10_000 || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%.300v", err)
		}
	}
}
