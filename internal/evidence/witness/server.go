// Package witness speaks the C2SP tlog-witness protocol: as the [Server] that a
// third party runs, and as the [Client] with which Statelock reaches one.
package witness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/statelock/statelock/internal/evidence/signed"
)

const (
	maxProofLines = 63
	sizeType      = "text/x.tlog.size"
)

// A Server countersigns a log's checkpoint only if the log has grown from the last one that it signed.
type Server struct {
	dir  *os.File
	key  *signed.Key
	logs *signed.Trust
	log  *slog.Logger
	mux  *http.ServeMux

	mu sync.Mutex // makes comparing with a log's last checkpoint and replacing it one step
}

// NewServer serves the logs that some keys sign, and keeps their last checkpoints in dir.
func NewServer(dir string, key *signed.Key, logs *signed.Trust, logger *slog.Logger) (*Server, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// Two witnesses on one folder could each sign one side of a fork.
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		folder.Close()
		return nil, fmt.Errorf("cannot lock %s: %w; stop the other witness that uses it", dir, err)
	}
	s := &Server{dir: folder, key: key, logs: logs, log: logger, mux: http.NewServeMux()}
	s.mux.HandleFunc("POST /add-checkpoint", s.add)
	s.mux.HandleFunc("GET /{origin}/checkpoint", s.latest)
	return s, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Close frees the folder.
func (s *Server) Close() error { return s.dir.Close() }

func originHash(origin string) string { return signed.SumOf([]byte(origin)).String() }

func (s *Server) file(hash string) string { return filepath.Join(s.dir.Name(), hash+".checkpoint") }

func (s *Server) latest(w http.ResponseWriter, r *http.Request) {
	var hash signed.Sum
	if hash.UnmarshalText([]byte(r.PathValue("origin"))) != nil {
		http.NotFound(w, r)
		return
	}
	note, err := os.ReadFile(s.file(hash.String()))
	if errors.Is(err, fs.ErrNotExist) {
		http.NotFound(w, r)
	} else if err != nil {
		s.fail(w, err)
	} else {
		answer(w, note)
	}
}

func answer(w http.ResponseWriter, text []byte) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(text) // It fails when the caller has gone.
}

func (s *Server) fail(w http.ResponseWriter, err error) {
	s.log.Error("cannot use the witness's folder", "error", err)
	http.Error(w, "the witness cannot use its folder", http.StatusInternalServerError)
}

// A request is the body of add-checkpoint.
type request struct {
	old   int64
	proof tlog.TreeProof
	note  []byte
}

func (r request) encode() []byte {
	body := fmt.Appendf(nil, "old %d\n", r.old)
	for _, hash := range r.proof {
		body = fmt.Appendf(body, "%s\n", hash)
	}
	return append(append(body, '\n'), r.note...)
}

func parseRequest(body []byte) (r request, ok bool) {
	head, note, found := bytes.Cut(body, []byte("\n\n"))
	lines := strings.Split(string(head), "\n")
	size, named := strings.CutPrefix(lines[0], "old ")
	if r.old, ok = signed.ParseSize(size); !ok || !found || !named || len(lines)-1 > maxProofLines {
		return r, false
	}
	for _, line := range lines[1:] {
		hash, err := tlog.ParseHash(line)
		if err != nil {
			return r, false
		}
		r.proof = append(r.proof, hash)
	}
	r.note = note
	return r, true
}

func (s *Server) add(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, signed.MaxNote))
	req, ok := parseRequest(body)
	if err != nil || !ok {
		http.Error(w, "the body is not an old size, a proof and a checkpoint", http.StatusBadRequest)
		return
	}
	origin, _, _ := bytes.Cut(req.note, []byte("\n"))
	switch next, err := s.logs.Open(req.note); {
	case !s.logs.Knows(string(origin)):
		http.Error(w, "this witness was not given that log's key", http.StatusNotFound)
	case errors.Is(err, signed.ErrUntrusted):
		http.Error(w, "the log's key has not signed the checkpoint", http.StatusForbidden)
	case err != nil || req.old > next.Size:
		http.Error(w, "the checkpoint is malformed, or smaller than the old size", http.StatusBadRequest)
	default:
		s.advance(w, req, next)
	}
}

func (s *Server) advance(w http.ResponseWriter, req request, next signed.Checkpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.file(originHash(next.Origin))
	last := signed.Checkpoint{Root: signed.EmptyRoot}
	note, err := os.ReadFile(file)
	if err == nil {
		last, err = s.logs.Open(note)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.fail(w, fmt.Errorf("%s: %w", file, err))
		return
	}
	if req.old != last.Size {
		w.Header().Set("Content-Type", sizeType)
		w.WriteHeader(http.StatusConflict)
		fmt.Fprintf(w, "%d\n", last.Size)
		return
	}
	if !consistent(last, next, req.proof) {
		// With the stored one, this checkpoint may prove that the log's operator signed two histories.
		s.log.Warn("refused a checkpoint that does not follow from the last", "last", string(last.Note), "refused", string(next.Note))
		http.Error(w, "the checkpoint does not follow from the last one that this witness signed", http.StatusUnprocessableEntity)
		return
	}
	line := s.key.Cosign(next, time.Now())
	if err := signed.Replace(file, next.With(line).Note); err != nil {
		s.fail(w, err)
		return
	}
	answer(w, line)
}

func consistent(last, next signed.Checkpoint, proof tlog.TreeProof) bool {
	switch last.Size {
	case next.Size:
		return len(proof) == 0 && last.Root == next.Root
	case 0:
		return len(proof) == 0
	}
	return tlog.CheckTree(proof, next.Size, next.Root, last.Size, last.Root) == nil
}
