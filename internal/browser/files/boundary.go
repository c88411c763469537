package files

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
)

// formBoundary starts the boundary of each form that Chromium encodes. The rest is random.
const formBoundary = "----WebKitFormBoundary"

// MayHold reports whether an upload may hold the boundary of a form, and so bring parts of its own into it.
func (u *Uploads) MayHold(boundary string) bool {
	if !strings.HasPrefix(boundary, formBoundary) {
		return true
	}
	u.mu.Lock()
	paths := slices.Clone(u.withBoundaries)
	u.mu.Unlock()
	return slices.ContainsFunc(paths, func(path string) bool { return mayHold(path, boundary) })
}

// mayHold reports whether a file holds a text, or cannot be read.
func mayHold(path, text string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	window, kept := make([]byte, 64<<10), 0
	for {
		n, err := file.Read(window[kept:])
		read := window[:kept+n]
		if found := bytes.Contains(read, []byte(text)); found || err != nil {
			return found || !errors.Is(err, io.EOF)
		}
		kept = copy(window, read[max(len(read)-len(text), 0):])
	}
}
