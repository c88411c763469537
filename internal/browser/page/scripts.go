package page

import (
	"crypto/rand"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// The names by which scripts show in stacks, and those of Statelock's worlds.
const (
	GuardName   = "statelock:guard"
	StandInName = "statelock:stand-in"
	agentScript = "statelock:agent"
	hooksScript = "statelock:hooks"
)

//go:embed js/hooks.js js/directloads.js js/guard/*.js
var sources embed.FS

// guardFiles has main.js last, since it runs what the others declare.
var guardFiles = []string{"tree", "read", "entries", "target", "edits", "markup", "lock", "code", "secret", "mask", "files", "subject", "main"}

func source(name string) string {
	data, err := fs.ReadFile(sources, "js/"+name+".js")
	if err != nil {
		panic(err)
	}
	return string(data)
}

var guardSource = sync.OnceValue(func() string {
	var all strings.Builder
	for _, name := range guardFiles {
		all.WriteString(source("guard/" + name))
	}
	return all.String()
})

// scripts holds what one session runs in its pages.
type scripts struct {
	guard, siteHooks, agentHooks string
}

func newScripts(isolated bool) scripts {
	signal := rand.Text()
	hooks := func(agentWorld bool) string {
		options := cdp.Encode(cdp.Object{
			"agentScript": agentScript, "hooksScript": hooksScript, "agentWorld": agentWorld, "confined": isolated && agentWorld,
		})
		return named(fmt.Sprintf("(%s)(%q, %s)", source("hooks"), signal, options), hooksScript)
	}
	return scripts{
		guard:      guardScript(signal),
		siteHooks:  hooks(false),
		agentHooks: hooks(true),
	}
}

// guardScript returns a guard that listens for the hooks' signal. Without one, it only reads when asked.
func guardScript(signal string) string {
	return named(fmt.Sprintf("((SIGNAL) => {\"use strict\";\n%s})(%q)", guardSource(), signal), GuardName)
}

// named gives a script a name. V8 heeds the last such comment, so the code cannot choose another.
func named(code, name string) string { return code + "\n//# sourceURL=" + name + "\n" }

// AgentCode marks code as the agent's.
func AgentCode(code string) string { return named(code, agentScript) }

var globalsInUse = sync.OnceValue(func() map[string]bool {
	code := regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"[^"\n]*"`).ReplaceAllString(guardSource()+source("hooks"), "")
	// Names that the scripts declare for themselves do not start in upper case.
	globals := regexp.MustCompile(`\b([A-Z]\w+|statelock|console|scheduler|performance|navigation|globalThis|getComputedStyle|` +
		`addEventListener|dispatchEvent|setTimeout|queueMicrotask|requestAnimationFrame|inner(Width|Height)|scroll[XY])\b`)
	used := map[string]bool{}
	for _, name := range globals.FindAllString(code, -1) {
		used[name] = true
	}
	return used
})

// UsesGlobal reports whether the guard needs the global of that name. A binding
// is set in every world, so one of that name would replace it.
func UsesGlobal(name string) bool { return globalsInUse()[name] }
