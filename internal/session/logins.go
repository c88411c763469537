package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/browser/page"
)

// savedLogin carries a saved session into the browser, and out of it at the end.
type savedLogin struct {
	*core
	// Login is nil if there is none.
	Login      *logins.Login
	connection *connection
	contexts   loginContexts
	// saved is set at the end, if the login was.
	saved bool

	working sync.Mutex // guards the fields below, and the use of a storage tab
	loaded  logins.State
	// unread is set if a context has gone whose cookies could not be read.
	unread error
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
		l.loaded, l.contexts.hidden = state, map[string]bool{}
		err = l.write(ctx, "")
	}
	// A passkey that is enrolled and not saved would only litter the account.
	if err == nil && (l.Login.Saves || len(state.Passkeys) > 0) {
		err = l.browser.KeepPasskeys(ctx, state.Passkeys)
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", errRestore, l.Login.Name, err)
	}
	l.Logger.Info("restored a saved session", "name", l.Login.Name, "cookies", len(state.Cookies), "sites", len(state.Sites))
	return nil
}

// write restores into a browser context. The default one has no id.
func (l *savedLogin) write(ctx context.Context, browserContext string) error {
	return errors.Join(l.restoreCookies(ctx, browserContext), l.restoreSites(ctx, browserContext))
}

func (l *savedLogin) restoreCookies(ctx context.Context, browserContext string) error {
	// One at a time, since Chromium refuses a whole list for one cookie that it no longer accepts.
	for _, cookie := range l.loaded.Cookies {
		err := l.browser.Call(ctx, "Storage.setCookies", page.InContext(browserContext, cdp.Object{"cookies": []logins.Cookie{cookie}}), nil)
		if refused, ok := errors.AsType[*cdp.Error](err); ok && refused.Code == cdp.CodeInvalidParams {
			l.Logger.Warn("the browser refused a saved cookie", "name", cookie.Name, "domain", cookie.Domain)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (l *savedLogin) restoreSites(ctx context.Context, browserContext string) error {
	if len(l.loaded.Sites) == 0 {
		return nil
	}
	tab, err := l.browser.OpenStorageTab(ctx, browserContext)
	if err != nil {
		return err
	}
	for _, site := range l.loaded.Sites {
		// Going on without it would have the next save take it for removed.
		if err := tab.Write(ctx, site); err != nil {
			return fmt.Errorf("the storage of %s: %w", site.Place.Origin, err)
		}
	}
	return tab.Close(ctx)
}

func (l *savedLogin) saves() bool { return l.Login != nil && l.Login.Saves }

// ending is called as soon as the session has ended. The function that it returns
// saves the login, unless the agent's last actions are unjudged or were a violation, or a person has not handed back.
// A dropped connection counts as a clean end: that is how Playwright leaves when its program exits.
func (l *savedLogin) ending(end ending) (save func(judged bool)) {
	if !l.saves() {
		return func(bool) {}
	}
	done := l.Login.Ending()
	return func(judged bool) {
		defer done()
		if !l.life.Freeze() || !judged || end.code != websocket.StatusNormalClosure || l.connection.takeover.unfinished() {
			l.Logger.Warn("the saved session stays as it was, since this session did not end cleanly", "name", l.Login.Name)
			return
		}
		if err := l.save(); err != nil {
			l.Logger.Error("the saved session stays as it was", "name", l.Login.Name, "error", err)
			return
		}
		l.saved = true
		l.Logger.Info("saved the session", "name", l.Login.Name)
	}
}

func (l *savedLogin) save() error {
	defer l.alone("")()
	ctx, cancel := context.WithTimeout(l.ctx, readingTime)
	defer cancel()
	l.connection.dismissAgent(ctx)
	for _, browserContext := range append([]string{""}, l.contexts.list()...) {
		l.keep(ctx, browserContext)
	}
	if l.unread != nil {
		return l.unread
	}
	return l.Login.Save(l.ctx)
}

func (l *savedLogin) keep(ctx context.Context, browserContext string) {
	if state, err := l.read(ctx, browserContext); err != nil {
		l.unread = err
	} else {
		l.Login.Keep(state)
	}
}

func (l *savedLogin) read(ctx context.Context, browserContext string) (state logins.State, err error) {
	// Cookies are read even when storage has used up the time.
	essential, cancel := context.WithTimeout(l.ctx, l.Settings.CDPCommandTimeout)
	defer cancel()
	if err := l.browser.Call(essential, "Storage.getCookies", page.InContext(browserContext, cdp.Object{}), &state); err != nil {
		return state, err
	}
	state.Passkeys = l.browser.Passkeys()
	places := l.browser.Visited(browserContext)
	if len(places) == 0 {
		return state, nil
	}
	// Top pages come first, in case the time runs out among advertisers' iframes.
	slices.SortStableFunc(places, func(a, b logins.Place) int { return min(len(a.Within), 1) - min(len(b.Within), 1) })
	tab, err := l.browser.OpenStorageTab(essential, browserContext)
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
