package files

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"strings"

	"github.com/statelock/statelock/internal/policy"
)

var errMultipart = errors.New("its multipart body is malformed")

// InBody returns the files in a request's body, if that is multipart. They have no Path.
func InBody(mediaType string, body []byte) (found []File, err error) {
	if !strings.Contains(strings.ToLower(mediaType), "multipart/") {
		return nil, nil
	}
	_, options, err := mime.ParseMediaType(mediaType)
	if err != nil {
		return nil, errMultipart
	}
	parts := multipart.NewReader(bytes.NewReader(body), options["boundary"])
	for count := 1; ; count++ {
		part, err := parts.NextRawPart()
		// A laxer server would find a part at a boundary that this reader passed over.
		if err == io.EOF && bytes.Count(body, []byte("--"+options["boundary"])) == count { //nolint:errorlint // A wrapped EOF means a body that is cut short.
			return found, nil
		} else if err != nil {
			return nil, errMultipart
		}
		disposition := strings.Join(part.Header.Values("Content-Disposition"), ",")
		_, names, headerErr := mime.ParseMediaType(disposition)
		data, err := io.ReadAll(part)
		// Servers differ on whether filename*= wins over filename=, and on whether they decode a part.
		if err != nil || headerErr != nil || strings.Contains(strings.ToLower(disposition), "name*") || part.Header.Get("Content-Transfer-Encoding") != "" {
			return nil, errMultipart
		}
		if name, isFile := names["filename"]; isFile {
			content := policy.Content{Name: name, Size: int64(len(data)), ContentType: contentType(data[:min(len(data), headBytes)])}
			found = append(found, File{Content: content, SHA256: fmt.Sprintf("%x", sha256.Sum256(data))})
		}
	}
}
