package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/logins"
)

// errRestore marks a session that did not start because of its saved session.
var errRestore = errors.New("could not restore the saved session")

// readingTime bounds the reading of sites' storage, for which the agent's next session may be waiting.
const readingTime = 15 * time.Second

// restoreLogin puts the saved session into the browser, before the agent is let in.
func (s *session) restoreLogin(server context.Context) error {
	if s.Login == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(server, s.Settings.ChromiumStartTimeout)
	defer cancel()
	state, err := s.Login.Load(ctx)
	if err == nil {
		err = errors.Join(s.restoreCookies(ctx, state.Cookies), s.restoreSites(ctx, state.Sites))
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", errRestore, s.Login.Name, err)
	}
	s.Logger.Info("restored a saved session", "name", s.Login.Name, "cookies", len(state.Cookies), "sites", len(state.Sites))
	return nil
}

func (s *session) restoreCookies(ctx context.Context, cookies []logins.Cookie) error {
	// One at a time, since Chromium refuses a whole list for one cookie that it no longer accepts.
	for _, cookie := range cookies {
		err := s.browser.Call(ctx, "Storage.setCookies", cdp.Object{"cookies": []logins.Cookie{cookie}}, nil)
		if refused, ok := errors.AsType[*cdp.Error](err); ok && refused.Code == cdp.CodeInvalidParams {
			s.Logger.Warn("the browser refused a saved cookie", "name", cookie.Name, "domain", cookie.Domain)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) restoreSites(ctx context.Context, sites []logins.Site) error {
	if len(sites) == 0 {
		return nil
	}
	tab, err := s.browser.OpenStorageTab(ctx)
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

// endLogin is called as soon as the session has ended. The function that it returns
// saves the login, unless the agent's last actions are unjudged or were a violation.
// A dropped connection counts as a clean end: that is how Playwright leaves when its program exits.
func (s *session) endLogin(end ending) (save func(judged bool)) {
	if s.Login == nil || !s.Login.Saves {
		return func(bool) {}
	}
	done := s.Login.Ending()
	return func(judged bool) {
		defer done()
		if !s.freeze() || !judged || end.code != websocket.StatusNormalClosure {
			s.Logger.Warn("the saved session stays as it was, since this session did not end cleanly", "name", s.Login.Name)
			return
		}
		state, err := s.readLogin()
		if err == nil {
			err = s.Login.Save(s.ctx, state)
		}
		if err != nil {
			s.Logger.Error("the saved session stays as it was", "name", s.Login.Name, "error", err)
			return
		}
		s.Logger.Info("saved the session", "name", s.Login.Name)
	}
}

func (s *session) readLogin() (state logins.State, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, readingTime)
	defer cancel()
	if err := s.browser.Call(ctx, "Storage.getCookies", nil, &state); err != nil {
		return state, err
	}
	// Top pages come first, in case the time runs out among advertisers' iframes.
	places := s.browser.Visited()
	slices.SortStableFunc(places, func(a, b logins.Place) int { return min(len(a.Within), 1) - min(len(b.Within), 1) })
	s.dismissAgent(ctx)
	tab, err := s.browser.OpenStorageTab(ctx)
	if err != nil {
		return state, err
	}
	for _, place := range places {
		one, cancel := context.WithTimeout(ctx, s.Settings.CDPCommandTimeout)
		site, skipped, err := tab.Read(one, place)
		cancel()
		if err != nil {
			s.Logger.Warn("a site's storage stays as it was saved before", "origin", place.Origin, "error", err)
			continue
		} else if skipped > 0 {
			s.Logger.Warn("left out IndexedDB records that cannot be copied", "origin", place.Origin, "records", skipped)
		}
		state.Sites = append(state.Sites, site)
	}
	return state, nil
}

// dismissAgent ends the agent's CDP sessions, for which a new tab would wait.
func (s *session) dismissAgent(ctx context.Context) {
	s.mu.Lock()
	channels := slices.Collect(maps.Keys(s.channels))
	s.mu.Unlock()
	// Each of these fails only for a session that has already gone.
	for _, id := range channels {
		if id != "" {
			s.conn.Send("", "Target.detachFromTarget", cdp.Object{"sessionId": id}, nil)
		}
	}
	_ = s.conn.Call(ctx, "", "Target.setAutoAttach", cdp.Object{"autoAttach": false, "waitForDebuggerOnStart": false, "flatten": true}, nil)
}
