package text_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy/text"
)

func TestFold(t *testing.T) {
	for in, want := range map[string]string{
		"":                           "",
		" Mark\u00a0as \r\n\tPAID ":  "mark as paid",
		"De\u00adle\u200bte\ufe0f":   "delete",
		"a \u200b b":                 "a b",
		"ＤＥＬＥＴＥ ﬁle":                 "delete file",
		"STRAẞE Straße ΟΔΟΣ οδος":    "strasse strasse οδοσ οδοσ",
		"Cafe\u200d\u0301 CAF\u00c9": "caf\u00e9 caf\u00e9",
		"Ꭰꭰ":                         "ꭰꭰ",
	} {
		if got := text.Fold(in); got != want {
			t.Errorf("Fold(%+q) = %+q, want %+q", in, got, want)
		}
	}
}

// A phrase is folded once at load and may be folded again by whoever rechecks it.
func TestFoldIsIdempotent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aZ \n\u00a0\u00ad\u200b\u0301\u0345¨ßẞİıǅﬁ㎒ΣςΐᎠꭰＡ①\u3164한\x01")
	for range 20_000 {
		runes := make([]rune, random.IntN(6))
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		if once := text.Fold(string(runes)); text.Fold(once) != once {
			t.Fatalf("%+q folds to %+q, then to %+q", string(runes), once, text.Fold(once))
		}
	}
}

func BenchmarkFoldPage(b *testing.B) {
	page := strings.Repeat("INV-2041\tMüller & Sons Ltd\t2030-01-31\t$5,000.00\tOpen\n", 2000)
	b.SetBytes(int64(len(page)))
	for b.Loop() {
		text.Fold(page)
	}
}
