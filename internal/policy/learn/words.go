package learn

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}

const changing = `accept activate approve archive assign ban block cancel charge complete deactivate decline del delete
	demote deny destroy disable enable grant lock mark merge pay promote publish purge refund reject release remove reopen
	reset restore revoke spam subscribe suspend toggle trash unapprove unarchive unblock unlock unpublish unsubscribe untrash void`

// A source does not say what was typed. So a value is written down only on some evidence that it was not: these words are part of that.
var (
	// changingVerbs name a change, where verbs such as edit and add as often name the page with its form.
	changingVerbs = set(changing)
	verbs         = set(changing + ` add attach change close confirm copy create detach edit export import insert link login logout move new
		post preview replace save search send set submit transfer unlink update upload upsert write`)
	readingVerbs = set(`autocomplete count describe exists fetch find get list load lookup onchange query read search show view`)
	states       = set(`accepted active approved archived canceled cancelled closed completed confirmed declined deleted denied disabled disputed
		draft enabled inactive paid pending posted private public published refunded rejected resolved submitted trashed unapproved unpaid voided`)

	// choiceNames end the name of a parameter whose values the site offers.
	choiceNames = set(`access act action active admin approved archived cmd command commit currency decision delete deleted destroy disabled do
		enabled event eventargument force group groups intent kind level locked method mode op operation outcome paid permission permissions
		private privilege privileges public published resolution role roles scope stage staff state status submit superuser transition type verdict visibility`)
	// textNames end that of one that people write in.
	textNames = set(`answer body caption comment content description excerpt filter keyword keywords label memo message name note notes
		q query reason reference remark remarks search subject summary tag tags term text title`)
	amountNames = set(`amount balance charge cost deposit due fee gross net payment price refund subtotal sum total`)
	searchWords = set(`autocomplete find lookup search suggest`)
	userNames   = set(`account email identifier log login user userid username`)
)

var (
	methodForm = regexp.MustCompile(`^[A-Z]{1,20}$`)
	// codeForm is how a program writes a value, and people seldom do.
	codeForm     = regexp.MustCompile(`^([a-z_][\w.:/-]{0,99}|[A-Z][A-Z\d_]{1,39})$`)
	callNameForm = regexp.MustCompile(`^[A-Za-z_][\w.:/$-]{0,199}$`)
	passwordName = regexp.MustCompile(`(?i)pass(word|wd|phrase)|pwd|(^|[^a-z])(pw|pass)$`)
	signInName   = regexp.MustCompile(`(?i)log[_-]?[io]n|sign[_-]?[io]n|authenticate|session`)
)

// wordsOf splits a name such as markAsPaid or line_set-0-note, into lower case.
func wordsOf(s string) (words []string) {
	isUpper := func(i int) bool { return i < len(s) && 'A' <= s[i] && s[i] <= 'Z' }
	isLower := func(i int) bool { return i < len(s) && 'a' <= s[i] && s[i] <= 'z' }
	start := 0
	for i := 0; i <= len(s); i++ {
		letter := isUpper(i) || isLower(i)
		if letter && (!isUpper(i) || i == 0 || !isLower(i-1) && !isLower(i+1)) {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(s[start:i]))
		}
		if start = i; !letter {
			start++
		}
	}
	return words
}

// lastWord is the one that says what a parameter is, as role does in user.role_ids.0.
func lastWord(name string) string {
	words := slices.DeleteFunc(wordsOf(name), func(w string) bool { return w == "id" || w == "ids" || w == "code" })
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// folded is the same for a text and for what a site makes of it in a URL.
func folded(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, s)
}

func isPlural(word string) bool {
	return len(word) > 3 && strings.HasSuffix(word, "s") && !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us")
}

func singular(word string) string {
	switch {
	case !isPlural(word):
		return word
	case strings.HasSuffix(word, "ies"):
		return strings.TrimSuffix(word, "ies") + "y"
	case strings.HasSuffix(word, "sses"), strings.HasSuffix(word, "ches"), strings.HasSuffix(word, "xes"):
		return strings.TrimSuffix(word, "es")
	}
	return strings.TrimSuffix(word, "s")
}

// readsOnly reports whether a remote procedure is named like one that changes nothing.
func readsOnly(method string) bool {
	words := wordsOf(strings.Replace(method[strings.LastIndexAny(method, "./:")+1:], "on_change", "onchange", 1))
	changes := func(w string) bool { return verbs[w] && !readingVerbs[w] }
	return len(words) > 0 && (readingVerbs[words[0]] || readingVerbs[words[len(words)-1]]) && !slices.ContainsFunc(words, changes)
}
