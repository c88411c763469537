package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/logins"
)

// savedLogin carries a saved session into the browser, and out of it at the end.
type savedLogin struct {
	*core
	// Login is nil if there is none.
	Login      *logins.Login
	connection *connection
}

// errRestore marks a session that did not start because of its saved session.
var errRestore = errors.New("could not restore the saved session")

// readingTime bounds the reading of sites' storage, for which the agent's next session may be waiting.
const readingTime = 15 * time.Second

// restore puts the saved session into the browser, before the agent is let in.
func (l *savedLogin) restore(server context.Context) error {
	if l.Login == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(server, l.Settings.ChromiumStartTimeout)
	defer cancel()
	state, err := l.Login.Load(ctx)
	if err == nil {
		err = errors.Join(l.restoreCookies(ctx, state.Cookies), l.restoreSites(ctx, state.Sites))
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", errRestore, l.Login.Name, err)
	}
	l.Logger.Info("restored a saved session", "name", l.Login.Name, "cookies", len(state.Cookies), "sites", len(state.Sites))
	return nil
}

func (l *savedLogin) restoreCookies(ctx context.Context, cookies []logins.Cookie) error {
	// One at a time, since Chromium refuses a whole list for one cookie that it no longer accepts.
	for _, cookie := range cookies {
		err := l.browser.Call(ctx, "Storage.setCookies", cdp.Object{"cookies": []logins.Cookie{cookie}}, nil)
		if refused, ok := errors.AsType[*cdp.Error](err); ok && refused.Code == cdp.CodeInvalidParams {
			l.Logger.Warn("the browser refused a saved cookie", "name", cookie.Name, "domain", cookie.Domain)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (l *savedLogin) restoreSites(ctx context.Context, sites []logins.Site) error {
	if len(sites) == 0 {
		return nil
	}
	tab, err := l.browser.OpenStorageTab(ctx)
	if err != nil {
		return err
	}
	for _, site := range sites {
		// Going on without it would have the next save take it for removed.
		if err := tab.Write(ctx, site); err != nil {
			return fmt.Errorf("the storage of %s: %w", site.Place.Origin, err)
		}
	}
	return tab.Close(ctx)
}

// ending is called as soon as the session has ended. The function that it returns
// saves the login, unless the agent's last actions are unjudged or were a violation.
// A dropped connection counts as a clean end: that is how Playwright leaves when its program exits.
func (l *savedLogin) ending(end ending) (save func(judged bool)) {
	if l.Login == nil || !l.Login.Saves {
		return func(bool) {}
	}
	done := l.Login.Ending()
	return func(judged bool) {
		defer done()
		if !l.life.Freeze() || !judged || end.code != websocket.StatusNormalClosure {
			l.Logger.Warn("the saved session stays as it was, since this session did not end cleanly", "name", l.Login.Name)
			return
		}
		state, err := l.read()
		if err == nil {
			err = l.Login.Save(l.ctx, state)
		}
		if err != nil {
			l.Logger.Error("the saved session stays as it was", "name", l.Login.Name, "error", err)
			return
		}
		l.Logger.Info("saved the session", "name", l.Login.Name)
	}
}

func (l *savedLogin) read() (state logins.State, err error) {
	ctx, cancel := context.WithTimeout(l.ctx, readingTime)
	defer cancel()
	if err := l.browser.Call(ctx, "Storage.getCookies", nil, &state); err != nil {
		return state, err
	}
	// Top pages come first, in case the time runs out among advertisers' iframes.
	places := l.browser.Visited()
	slices.SortStableFunc(places, func(a, b logins.Place) int { return min(len(a.Within), 1) - min(len(b.Within), 1) })
	l.dismissAgent(ctx)
	tab, err := l.browser.OpenStorageTab(ctx)
	if err != nil {
		return state, err
	}
	for _, place := range places {
		one, cancel := context.WithTimeout(ctx, l.Settings.CDPCommandTimeout)
		site, skipped, err := tab.Read(one, place)
		cancel()
		if err != nil {
			l.Logger.Warn("a site's storage stays as it was saved before", "origin", place.Origin, "error", err)
			continue
		} else if skipped > 0 {
			l.Logger.Warn("left out IndexedDB records that cannot be copied", "origin", place.Origin, "records", skipped)
		}
		state.Sites = append(state.Sites, site)
	}
	return state, nil
}

// dismissAgent ends the agent's CDP sessions, for which a new tab would wait.
func (l *savedLogin) dismissAgent(ctx context.Context) {
	// Each of these fails only for a session that has already gone.
	for _, id := range l.connection.sessions(func(id string, _ *channel) bool { return id != "" }) {
		l.connection.pipe.Send("", "Target.detachFromTarget", cdp.Object{"sessionId": id}, nil)
	}
	_ = l.connection.pipe.Call(ctx, "", "Target.setAutoAttach", cdp.Object{"autoAttach": false, "waitForDebuggerOnStart": false, "flatten": true}, nil)
}
