package statelock

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInName = regexp.MustCompile(`[^\w -]`)
	link      = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
)

func prose(path string) string {
	text, _ := os.ReadFile(path)
	return codeBlock.ReplaceAllString(string(text), "")
}

func anchors(path string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(prose(path), -1) {
		names = append(names, strings.ReplaceAll(notInName.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md", "policies/*/*.md", "e2e/*.md", "sdk/*/*.md"} {
		pages, _ := filepath.Glob(pattern)
		if len(pages) == 0 {
			t.Errorf("no page is %s", pattern)
		}
		for _, page := range pages {
			for _, found := range link.FindAllStringSubmatch(prose(page), -1) {
				target := page
				if found[1] != "" {
					target = filepath.Join(filepath.Dir(page), found[1])
				}
				if _, err := os.Stat(target); err != nil || found[2] != "" && !slices.Contains(anchors(target), found[2]) {
					t.Errorf("%s: %s", page, found[0][1:])
				}
			}
		}
	}
}
