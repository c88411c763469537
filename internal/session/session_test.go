package session

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func TestURLsAreJudgedAsTheBrowserReadsThem(t *testing.T) {
	for url, want := range map[string]string{
		"https://erp.example/":       "",
		"HTTP://erp.example/":        "",
		"about:blank#top":            "",
		"\x01 Java\nScript:alert(1)": "javascript_url",
		"about:blank.evil":           "navigation_url",
		"view-source:https://a.test": "navigation_url",
		"file:///etc/hosts":          "navigation_url",
	} {
		if got, _ := urlRule(url); got != want {
			t.Errorf("%q: got %q, want %q", url, got, want)
		}
	}
}

func TestACloseReasonKeepsItsSessionWhateverTheRuleIsCalled(t *testing.T) {
	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	end := Violation{Type: policy.Post, Rule: strings.Repeat("r", 100), SessionID: id, Sequence: 123456}.ending()
	if want := marker + `{"t":"post","s":"` + id + `","n":123456}`; end.reason != want || end.code != closePost {
		t.Errorf("got %d %s", end.code, end.reason)
	}
}
