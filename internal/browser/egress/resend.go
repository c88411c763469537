package egress

import (
	"io"
	"net"
	"sync/atomic"
	"time"
)

// When a connection that has been used before closes with no answer, Chromium sends its request
// again, and pauses nothing. It does not do so after an answer that it cannot read. So a connection
// that may have lost the answer to a judged request ends with this, which is neither HTTP nor TLS.
const unreadableAnswer = "HTTP/1.1 502 \r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n"

// answerPatience is how long the news of an answer may lag behind its bytes.
const answerPatience = time.Second

// An exchange follows who last spoke on a connection.
type exchange struct {
	browser, site *net.TCPConn
	// judged is Rules.Judged for the connection's host.
	judged func(before time.Time) []<-chan struct{}
	// asked is when the browser last wrote. Without TLS, it is nil once the site has begun to answer.
	asked atomic.Pointer[time.Time]
	// Only the goroutine that reads from the site uses these.
	heard     time.Time
	tls, lost bool
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (x *exchange) toSite(p []byte) (int, error) {
	x.asked.Store(new(time.Now()))
	return x.site.Write(p)
}

func (x *exchange) toBrowser(p []byte) (int, error) {
	if x.heard.IsZero() {
		x.tls = p[0] == tlsHandshake
	}
	alert := len(p)
	if x.tls {
		alert = closingAlert(p)
	} else {
		x.asked.Store(nil)
	}
	if alert > 0 {
		x.heard = time.Now()
	}
	if alert < len(p) {
		// The browser would take it for the end of the connection.
		if _, err := x.browser.Write(p[:alert]); err != nil {
			return 0, err
		} else if x.lostAnswer() {
			return 0, io.EOF
		}
		p = p[alert:]
	}
	return x.browser.Write(p)
}

// lostAnswer reports whether a judged request that may have gone over the connection has no answer.
func (x *exchange) lostAnswer() bool {
	asked := x.asked.Load()
	if x.lost || asked == nil {
		return x.lost
	}
	// A connection that has been idle ends at once, before the browser uses it for another request.
	patience := time.After(time.Until(x.heard.Add(answerPatience)))
	for _, answered := range x.judged(*asked) {
		select {
		case <-answered:
		case <-patience:
			x.lost = true
			return true
		}
	}
	return false
}

// closingAlert returns where a TLS alert at the end of p begins, or len(p). One has two bytes: under TLS 1.2
// with the cipher's tag and perhaps its nonce, and under TLS 1.3, where it looks like data, with its type and the tag.
func closingAlert(p []byte) int {
	for _, header := range []string{"\x17\x03\x03\x00\x13", "\x15\x03\x03\x00\x12", "\x15\x03\x03\x00\x1a", "\x15\x03\x03\x00\x30"} {
		if start := len(p) - len(header) - int(header[4]); start >= 0 && string(p[start:start+len(header)]) == header {
			return start
		}
	}
	return len(p)
}
