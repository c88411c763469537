package connect

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
)

const chunkBytes = 1 << 20

type uploaded struct {
	Path string `json:"path"`
}

// carryUploads sends the files that a command names, and returns its parameters with the server's paths for them.
func (r *relay) carryUploads(c cdp.Message) (jsontext.Value, error) {
	if c.Method != "Input.dispatchDragEvent" {
		return r.replacePaths(c.Params)
	}
	var drag struct {
		Data jsontext.Value `json:"data"`
	}
	if cdp.Decode(c.Params, &drag) != nil || drag.Data.Kind() != '{' {
		return c.Params, nil
	}
	data, err := r.replacePaths(drag.Data)
	if err != nil {
		return nil, err
	}
	return cdp.With(c.Params, cdp.Object{"data": data}), nil
}

func (r *relay) replacePaths(holder jsontext.Value) (jsontext.Value, error) {
	var named struct {
		Files []string `json:"files"`
	}
	// The server answers for parameters that make no sense.
	if cdp.Decode(holder, &named) != nil || len(named.Files) == 0 {
		return holder, nil
	}
	for i, path := range named.Files {
		r.mu.Lock()
		sent := r.sent[path]
		r.mu.Unlock()
		if sent {
			continue
		}
		var err error
		if named.Files[i], err = r.upload(path); errors.Is(err, errOutside) {
			return nil, fmt.Errorf("cannot upload %.300q: it is in no folder that `statelock connect --upload-dir` names", path)
		} else if err != nil {
			return nil, fmt.Errorf("cannot upload %.300q: %w", path, err)
		}
	}
	return cdp.With(holder, cdp.Object{"files": named.Files}), nil
}

// upload sends one file, and returns its path on the server.
func (r *relay) upload(path string) (string, error) {
	root, within, err := r.readable.open(path)
	if err != nil {
		return "", err
	}
	defer root.Close()
	// Opening a named pipe would wait for ever.
	if info, err := root.Stat(within); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("there is no such file")
	}
	file, err := root.Open(within)
	if err != nil {
		return "", err
	}
	defer file.Close()

	var begun struct {
		ID string `json:"uploadId"`
	}
	if err := r.call("Statelock.uploadFileBegin", cdp.Object{"name": filepath.Base(path)}, &begun); err != nil {
		return "", err
	}
	for chunk := make([]byte, chunkBytes); ; {
		n, err := file.Read(chunk)
		if err == io.EOF {
			break
		} else if err != nil {
			return "", err
		}
		if err := r.call("Statelock.uploadFileChunk", cdp.Object{"uploadId": begun.ID, "data": chunk[:n]}, nil); err != nil {
			return "", err
		}
	}
	var done uploaded
	err = r.call("Statelock.uploadFileEnd", cdp.Object{"uploadId": begun.ID}, &done)
	return done.Path, err
}
