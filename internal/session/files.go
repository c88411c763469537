package session

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
)

// openFiles makes the session's folders. By default they are in the browser's, which is removed even if the server is killed.
func (s *session) openFiles(browserDir string) (remove func(), err error) {
	limits := files.Limits{File: int64(s.Settings.UploadMaxFileBytes), Session: int64(s.Settings.UploadMaxSessionBytes)}
	var uploadErr, downloadErr error
	s.uploads, uploadErr = files.NewUploads(cmp.Or(s.Settings.UploadDir, browserDir), limits)
	s.downloads.folder, downloadErr = files.NewDownloads(cmp.Or(s.Settings.DownloadDir, browserDir))
	s.downloads.listeners = map[string]bool{}
	return func() {
		if err := errors.Join(s.uploads.Close(), s.downloads.folder.Close()); err != nil {
			s.Logger.Error("cannot delete the session's files", "error", err)
		}
	}, errors.Join(uploadErr, downloadErr)
}

// describeFile adds a file to what a record says of it, and stores it with the evidence if a
// policy for one of the URLs keeps files. If it cannot, the session ends.
func (s *session) describeFile(entry cdp.Object, file files.File, urls []string) (ok bool) {
	entry["size"], entry["sha256"], entry["content_type"] = file.Size, file.SHA256, file.ContentType
	if !s.Policy.KeepsFiles(urls) {
		return true
	}
	name := "files/" + file.SHA256
	keep, _ := s.kept.LoadOrStore(name, sync.OnceValue(func() error {
		content, err := os.Open(file.Path)
		if err != nil {
			return err
		}
		defer content.Close()
		return s.Evidence.Keep(name, content)
	}))
	err := keep.(func() error)()
	if err != nil {
		s.unrecorded(0, err)
	}
	entry["kept_file"] = name
	return err == nil
}

// nullable is for the members that clients expect to be null until they are known.
func nullable(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
