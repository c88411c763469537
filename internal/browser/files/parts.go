package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
)

var errMultipart = errors.New("its multipart body is malformed")

// InBody returns the files in a request's body, if that is multipart. They have no Path.
func InBody(mediaType string, body []byte) (found []File, err error) {
	if !strings.Contains(strings.ToLower(mediaType), "multipart/") {
		return nil, nil
	}
	parts, err := params.Parts(mediaType, body)
	if err != nil {
		return nil, errMultipart
	}
	for _, part := range parts {
		if part.Encoded {
			return nil, errMultipart
		}
		if data := part.Content; part.File != nil {
			found = append(found, File{Content: Describe(part.File.Name, data), SHA256: fmt.Sprintf("%x", sha256.Sum256(data))})
		}
	}
	return found, nil
}

// Describe returns what rules read of a file that is held in memory.
func Describe(name string, data []byte) policy.Content {
	return policy.Content{Name: name, Size: int64(len(data)), ContentType: contentType(data[:min(len(data), headBytes)])}
}
