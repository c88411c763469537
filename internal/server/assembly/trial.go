package assembly

import (
	"context"
	"errors"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
)

// A Trial describes a throwaway server for one agent, on a free port of this machine.
// It has no plugins, and delivers its evidence nowhere.
type Trial struct {
	// Name says what it is for. Its evidence calls the keys file by that.
	Name string
	// Settings come from [config.Settings.ForTrial].
	Settings *config.Settings
	Policies *policy.Set
	AgentID  string
	// Dispatched makes the key that of the agent's dispatcher.
	Dispatched bool
}

// A RunningTrial serves until it is stopped, or its context ends.
type RunningTrial struct {
	// Address is its HOST:PORT, and Key the agent's key.
	Address, Key string
	// Stop ends the sessions, and returns once their evidence is whole. Call it once.
	Stop func() error
}

// Start starts the server, with a new key for the agent.
func (t Trial) Start(ctx context.Context) (*RunningTrial, error) {
	key := auth.NewKey()
	keys, err := t.keysWith(key)
	if err != nil {
		return nil, err
	}
	s := newServer(t.Settings, t.Policies, keys)
	if err := s.open(nil); err != nil {
		return nil, errors.Join(err, s.close())
	}
	if err := recordConfig(s.opts.Evidence, "start", t.Policies, keys); err != nil {
		return nil, errors.Join(err, s.close())
	}
	listeners, err := server.Listen("127.0.0.1", 0)
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	if err := s.join(listeners[0]); err != nil {
		return nil, errors.Join(err, listeners[0].Close(), s.close())
	}
	serving, stopServing := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- s.front.Serve(serving, listeners...) }()
	stop := func() error {
		stopServing()
		return errors.Join(<-stopped, s.close())
	}
	return &RunningTrial{Address: listeners[0].Addr().String(), Key: key, Stop: stop}, nil
}

func (t Trial) keysWith(key string) (*auth.Keys, error) {
	name := t.Name + " keys"
	who, agents := auth.Identity{Role: auth.Agent, ID: t.AgentID, Tenant: auth.DefaultTenant}, []string(nil)
	if t.Dispatched {
		who.Role, who.ID, agents = auth.Dispatcher, t.Name, []string{t.AgentID}
	}
	file, err := auth.WithKey(name, nil, who, auth.HashKey(key), agents...)
	if err != nil {
		return nil, err
	}
	return auth.ParseKeys(name, file)
}
