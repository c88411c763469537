package egress

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

var bulkBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// relay carries bytes both ways until the browser hangs up or the site fails.
func relay(browser, site *net.TCPConn, judged func(before time.Time) []<-chan struct{}) {
	x := &exchange{browser: browser, site: site, judged: judged}
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := pump(writerFunc(x.toBrowser), site)
		if x.lostAnswer() {
			_, err = io.WriteString(browser, unreadableAnswer)
			err = cmp.Or(err, io.EOF)
		}
		if errors.Is(err, io.EOF) {
			_ = browser.CloseWrite()
			return
		}
		// A reset is passed on as one, or a body that was cut short could look whole.
		_ = browser.SetLinger(0)
		_ = browser.Close()
	}()
	if pump(writerFunc(x.toSite), browser) == nil {
		// The site has stopped reading, but its answer may still be on its way.
		_, _ = io.Copy(io.Discard, browser)
	}
	_ = site.Close()
	<-done
}

// pump copies until a read fails, and returns that error, or nil if a write fails.
//
// Most connections are idle, so it waits with a small buffer and borrows a large one
// while reads come back full. io.Copy would splice, which holds a 1 MiB pipe for each
// waiting direction; past 64 of those, Linux shrinks every new pipe of the same user,
// the browsers' CDP pipes among them.
func pump(to io.Writer, from *net.TCPConn) error {
	small := make([]byte, 4<<10)
	for {
		n, err := from.Read(small)
		if err != nil {
			return err
		}
		if _, err := to.Write(small[:n]); err != nil {
			return nil
		}
		if n < len(small) {
			continue
		}
		bulk := bulkBuffers.Get().(*[64 << 10]byte)
		var writeErr error
		for n >= len(small) && err == nil && writeErr == nil {
			if n, err = from.Read(bulk[:]); err == nil {
				_, writeErr = to.Write(bulk[:n])
			}
		}
		bulkBuffers.Put(bulk)
		if err != nil || writeErr != nil {
			return err
		}
	}
}
