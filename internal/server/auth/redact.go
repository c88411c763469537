package auth

import (
	"io"
	"regexp"
)

var secretPattern = regexp.MustCompile(`(sl[kt]_)[\w-]+`)

// Redact returns a writer that hides keys and tokens on their way to w. Each Write must
// hold whole lines, as a logger's does.
func Redact(w io.Writer) io.Writer { return redactor{w} }

type redactor struct{ w io.Writer }

func (r redactor) Write(p []byte) (int, error) {
	if _, err := r.w.Write(secretPattern.ReplaceAll(p, []byte("${1}[REDACTED]"))); err != nil {
		return 0, err
	}
	return len(p), nil
}
