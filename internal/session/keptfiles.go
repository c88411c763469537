package session

import (
	"os"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/evidence"
)

// keptFiles stores files with the evidence, each once.
type keptFiles struct {
	*core
	evidence *evidence.Session
	// byName holds the function that stores each.
	byName sync.Map
}

// describe adds a file to what a record says of it, and stores it with the evidence if a
// policy for one of the URLs keeps files. If it cannot, the session ends.
func (k *keptFiles) describe(entry cdp.Object, file files.File, urls []string) (ok bool) {
	entry["size"], entry["sha256"], entry["content_type"] = file.Size, file.SHA256, file.ContentType
	if !k.Policy.KeepsFiles(urls) {
		return true
	}
	name := "files/" + file.SHA256
	keep, _ := k.byName.LoadOrStore(name, sync.OnceValue(func() error {
		content, err := os.Open(file.Path)
		if err != nil {
			return err
		}
		defer content.Close()
		return k.evidence.Keep(name, content)
	}))
	err := keep.(func() error)()
	if err != nil {
		k.gate.Unrecorded(0, err)
	}
	entry["kept_file"] = name
	return err == nil
}
