package custom

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// protocol is the version of the messages. sdk/python's statelock.policy._host is their other end.
const protocol = 1

// A question is one line to the child: describe, validate, check, cancel or ping.
type question struct {
	ID      int64          `json:"id"`
	Op      string         `json:"op"`
	Rule    string         `json:"rule,omitzero"`
	Options jsontext.Value `json:"options,omitzero"`
	Facts   *policy.Facts  `json:"facts,omitzero"`
	Actor   *policy.Actor  `json:"actor,omitzero"`
}

// A reply is the child's line for the question of the same id.
type reply struct {
	ID int64 `json:"id"`
	// Error is set when the question has no answer.
	Error string `json:"error"`

	Protocol int           `json:"protocol"`
	Rules    []description `json:"rules"`

	Faults []struct {
		Option  string `json:"option"`
		Message string `json:"message"`
	} `json:"faults"`

	Passed   bool           `json:"passed"`
	Reason   string         `json:"reason"`
	Evidence map[string]any `json:"evidence"`
	Read     []string       `json:"read"`
}

// A child is one run of the Python process. It speaks on descriptors 3 and 4, so that a rule
// may print, and exits when they close, so that it never outlives this process.
type child struct {
	process *os.Process
	// outbox feeds the pipe, which blocks when the child has stopped reading.
	outbox chan []byte
	// gone is closed when the process has exited.
	gone chan struct{}

	mu      sync.Mutex // guards the fields below
	lastID  int64
	waiting map[int64]chan reply
}

var errExited = fault{told: "the Python process exited"}

func startChild(command []string, output io.Writer) (*child, error) {
	theirIn, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	out, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer theirOut.Close()
	cmd := exec.Command(command[0], command[1:]...) //nolint:gosec // The operator names the interpreter.
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.WaitDelay = output, output, []*os.File{theirIn, theirOut}, time.Second
	// In a group of its own, it outlasts a Ctrl-C for as long as the last actions need it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	c := &child{process: cmd.Process, outbox: make(chan []byte, 64), gone: make(chan struct{}), waiting: map[int64]chan reply{}}
	go c.write(in)
	go c.read(out)
	go func() {
		_, _, _ = cmd.Wait(), in.Close(), out.Close()
		close(c.gone)
	}()
	return c, nil
}

func (c *child) write(to io.Writer) {
	for {
		select {
		case line := <-c.outbox:
			if _, err := to.Write(line); err != nil {
				c.kill()
			}
		case <-c.gone:
			return
		}
	}
}

func (c *child) read(from io.Reader) {
	defer c.kill()
	for lines := jsontext.NewDecoder(from, jsontext.AllowInvalidUTF8(true)); ; {
		var r reply
		if json.UnmarshalDecode(lines, &r) != nil {
			return
		}
		c.mu.Lock()
		if waiter := c.waiting[r.ID]; waiter != nil {
			waiter <- r
			delete(c.waiting, r.ID)
		}
		c.mu.Unlock()
	}
}

func (c *child) kill() { _ = c.process.Kill() } // It fails if the process has exited.

func (c *child) ask(ctx context.Context, q question) (reply, error) {
	replies := make(chan reply, 1)
	c.mu.Lock()
	c.lastID++
	q.ID, c.waiting[c.lastID] = c.lastID, replies
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, q.ID)
	}()
	line, err := encode(q)
	if err != nil {
		return reply{}, err
	}
	for outbox := c.outbox; ; {
		select {
		case outbox <- line:
			outbox = nil
		case r := <-replies:
			if r.Error != "" {
				return r, fault{told: r.Error}
			}
			return r, nil
		case <-c.gone:
			return reply{}, errExited
		case <-ctx.Done():
			line, _ = encode(question{ID: q.ID, Op: "cancel"})
			select {
			case c.outbox <- line:
			default:
			}
			return reply{}, ctx.Err()
		}
	}
}

func encode(q question) ([]byte, error) {
	line, err := json.Marshal(q, jsontext.AllowInvalidUTF8(true))
	return append(line, '\n'), err
}
