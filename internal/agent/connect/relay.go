package connect

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/client"
	"github.com/statelock/statelock/internal/browser/cdp"
)

const (
	// maxMessage is above what the server takes or sends.
	maxMessage = 512 << 20
	// firstOwnID is beyond the ids that a JavaScript client can write.
	firstOwnID = 1 << 60
)

// A relay joins one client's connection to one session.
type relay struct {
	*Bridge
	session       *client.Session
	agent, server *websocket.Conn
	log           *slog.Logger
	// serverGone is closed when no more answers can come.
	serverGone chan struct{}
	downloads  downloads
	alerts     alerts
	// told is done once a command has failed with the violation.
	told sync.Once
	kept sync.Once

	mu sync.Mutex // guards the fields below
	// waiting holds the client's unanswered commands, without their parameters.
	waiting map[int64]unanswered
	// own holds the relay's unanswered commands.
	own    map[int64]chan cdp.Message
	lastID int64
	// sent holds the server's paths for files that the client sent by itself, as an SDK does.
	sent map[string]bool
	// violation is set once one has ended the session.
	violation *client.Violation
}

func newRelay(b *Bridge, session *client.Session, agent, server *websocket.Conn, log *slog.Logger) *relay {
	agent.SetReadLimit(maxMessage)
	server.SetReadLimit(maxMessage)
	return &relay{
		Bridge: b, session: session, agent: agent, server: server, log: log, serverGone: make(chan struct{}),
		waiting: map[int64]unanswered{}, own: map[int64]chan cdp.Message{}, lastID: firstOwnID, sent: map[string]bool{},
		downloads: downloads{wishes: map[string]wish{}, saves: map[string]func() (string, error){}},
		alerts:    alerts{open: map[string]bool{}},
	}
}

// run relays until the client's connection ends.
func (r *relay) run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { _ = r.agent.Close(websocket.StatusGoingAway, "statelock connect has stopped") })()
	var work sync.WaitGroup
	work.Go(func() { r.readServer(ctx) })

	// Reading goes on during an upload, so that the client's pings are answered.
	commands := make(chan []byte, 256)
	// closed is set if the client has said that it is done.
	var closed atomic.Bool
	work.Go(func() {
		r.watchDownloads()
		for data := range commands {
			r.fromAgent(data)
		}
		if r.Session.KeepAlive > 0 && (closed.Load() || ctx.Err() != nil) {
			_ = r.call("Browser.close", cdp.Object{}, nil) // It fails if the session has ended already.
		}
		// Only a clean end updates a saved session.
		_ = r.server.Close(websocket.StatusNormalClosure, "")
	})
	for {
		_, data, err := r.agent.Read(context.Background())
		if err != nil {
			if closed.Store(websocket.CloseStatus(err) != -1); !closed.Load() {
				r.keep()
			}
			break
		}
		commands <- data
	}
	close(commands)
	work.Wait()
	r.downloads.saving.Wait()
	_ = r.agent.CloseNow()
}

// keep is called when either connection has dropped, and leaves the session to the next.
func (r *relay) keep() {
	if limit := r.Session.KeepAlive; limit > 0 {
		r.kept.Do(func() { r.dropped.add(droppedSession{r.session, time.Now().Add(limit)}) })
	}
}

func (r *relay) fromAgent(data []byte) {
	c, err := cdp.Parse(data)
	if err != nil || !c.HasID {
		// The server says what is wrong with it.
		write(r.server, data)
		return
	}
	if r.takeForAlert(c) {
		return
	}
	r.mu.Lock()
	r.waiting[c.ID] = unanswered{cdp.Message{ID: c.ID, Session: c.Session, Method: c.Method}, showsExceptions(c)}
	ended := r.violation != nil
	r.mu.Unlock()
	if ended {
		r.tell()
		return
	}
	switch c.Method {
	case "DOM.setFileInputFiles", "Input.dispatchDragEvent":
		if c.Params, err = r.carryUploads(c); err != nil {
			r.decline(c, err)
			return
		}
		data = c.Bytes()
	case "Browser.setDownloadBehavior", "Page.setDownloadBehavior":
		c.Params = r.downloads.noteWish(c)
		data = c.Bytes()
	}
	write(r.server, data)
}

func (r *relay) decline(c cdp.Message, why error) {
	r.mu.Lock()
	_, waits := r.waiting[c.ID]
	delete(r.waiting, c.ID)
	r.mu.Unlock()
	if waits {
		r.log.Warn("declined "+c.Method, "error", why)
		failure := &cdp.Error{Code: cdp.CodeInvalidParams, Message: "Statelock: " + why.Error()}
		write(r.agent, cdp.Message{ID: c.ID, HasID: true, Session: c.Session, Error: failure}.Bytes())
	}
}

func (r *relay) readServer(ctx context.Context) {
	for {
		_, data, err := r.server.Read(context.Background())
		if err != nil {
			ending := websocket.CloseError{Code: websocket.StatusBadGateway, Reason: "the connection to the Statelock server was lost"}
			if !errors.As(err, &ending) {
				r.keep()
			}
			r.sessionEnded(ctx, ending)
			close(r.serverGone)
			return
		}
		if m, err := cdp.Parse(data); err != nil || !r.take(m) {
			write(r.agent, data)
		}
	}
}

// take reports whether it has dealt with a message from the server. If not, the client gets it as it is.
func (r *relay) take(m cdp.Message) bool {
	if m.Method == "Page.javascriptDialogOpening" {
		// The client's next answer to a dialog is for the page's.
		r.alerts.close(m.Session)
	}
	if !m.HasID {
		return r.takeDownloadEvent(m)
	}
	if violation := violationIn(m); violation != nil {
		r.violated(violation)
		return true
	}
	r.alertIfRefused(m)
	r.mu.Lock()
	defer r.mu.Unlock()
	if answer, ok := r.own[m.ID]; ok {
		delete(r.own, m.ID)
		answer <- m
		return true
	}
	var file uploaded
	if r.waiting[m.ID].Method == "Statelock.uploadFileEnd" && m.Error == nil && cdp.Decode(m.Result, &file) == nil {
		r.sent[file.Path] = true
	}
	delete(r.waiting, m.ID)
	return false
}

// call sends the browser a command of the relay's own, and waits for its answer.
func (r *relay) call(method string, params cdp.Object, result any) error {
	answer := make(chan cdp.Message, 1)
	r.mu.Lock()
	r.lastID++
	id := r.lastID
	r.own[id] = answer
	r.mu.Unlock()
	write(r.server, cdp.Message{ID: id, HasID: true, Method: method, Params: cdp.Encode(params)}.Bytes())
	select {
	case <-r.serverGone:
		return errors.New("the session has ended")
	case m := <-answer:
		if m.Error != nil {
			return m.Error
		} else if result == nil {
			return nil
		}
		return cdp.Decode(m.Result, result)
	}
}

// write ignores a failure, which closes the socket and so stops its reader.
func write(socket *websocket.Conn, data []byte) {
	_ = socket.Write(context.Background(), websocket.MessageText, data)
}
