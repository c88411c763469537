package custom

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

const (
	// startPatience is for importing the rules' modules, which may be large.
	startPatience = time.Minute
	// restartGap keeps a child that dies at once from being started in a tight loop.
	restartGap = time.Second
	// pingPatience is how long the child's event loop may stay blocked after a rule ran out of time.
	pingPatience = 2 * time.Second
)

// ErrNoHost reports that there is no interpreter with the statelock package.
var ErrNoHost = errors.New("install statelock-client[rules] with pip, or name another interpreter in STATELOCK_PYTHON")

// Python keeps one child process running, which holds all the Python rules.
type Python struct {
	command []string
	output  io.Writer
	rules   []description
	// ready hands out the child while there is one that has loaded its rules.
	ready   chan *child
	probing atomic.Bool
	stop    func()
	stopped chan struct{}
}

// StartPython loads the rules of the modules and of the statelock.rules entry points.
// What the child prints, and its restarts, go to output. Call Close when no rule will be asked again.
func StartPython(interpreter string, modules []string, output io.Writer) (*Python, error) {
	ctx, stop := context.WithCancel(context.Background())
	p := &Python{
		command: slices.Concat([]string{interpreter, "-u", "-m", "statelock.policy._host"}, modules),
		output:  output, ready: make(chan *child), stop: stop, stopped: make(chan struct{}),
	}
	c, rules, err := p.start(ctx)
	if err != nil {
		stop()
		return nil, err
	}
	p.rules = rules
	go p.supervise(ctx, c)
	return p, nil
}

// Register makes the rules known to policies.
func (p *Python) Register() error {
	var errs []error
	for _, d := range p.rules {
		errs = append(errs, policy.Register(d.Name, func() policy.Extension { return &pythonRule{python: p, description: d} }))
	}
	return errors.Join(errs...)
}

// Close ends the child.
func (p *Python) Close() {
	p.stop()
	<-p.stopped
}

func (p *Python) start(ctx context.Context) (*child, []description, error) {
	c, err := startChild(p.command, p.output)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot start Python: %w; %w", err, ErrNoHost)
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	r, err := c.ask(ctx, question{Op: "describe"})
	switch {
	case err == nil && r.Protocol == protocol:
		return c, r.Rules, nil
	case err == nil:
		err = fmt.Errorf("the statelock package of %s is of another version; install the one that goes with this server", p.command[0])
	case errors.Is(err, errExited):
		err = fmt.Errorf("%s exited before it had loaded the rules; %w", p.command[0], ErrNoHost)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("the rules' modules did not load within %v", startPatience)
	}
	c.kill()
	<-c.gone
	return nil, nil, err
}

func (p *Python) supervise(ctx context.Context, c *child) {
	defer close(p.stopped)
	for notBefore := time.Now(); ; {
		var ready chan *child
		var gone chan struct{}
		var due <-chan time.Time
		if c != nil {
			ready, gone = p.ready, c.gone
		} else {
			due = time.After(time.Until(notBefore))
		}
		select {
		case ready <- c:
		case <-gone:
			c = nil
			fmt.Fprintln(p.output, "statelock: the process of the Python rules has ended; starting it again")
		case <-due:
			var err error
			if c, _, err = p.start(ctx); err != nil && ctx.Err() == nil {
				fmt.Fprintf(p.output, "statelock: %v\n", err)
			}
			notBefore = time.Now().Add(restartGap)
		case <-ctx.Done():
			if c != nil {
				c.kill()
				<-c.gone
			}
			return
		}
	}
}

// ask waits for a child, if one is being started, and puts the question to it.
func (p *Python) ask(ctx context.Context, q question) (reply, error) {
	for {
		select {
		case <-ctx.Done():
			return reply{}, ctx.Err()
		case <-p.stopped:
			return reply{}, errExited
		case c := <-p.ready:
			select {
			case <-c.gone:
				continue
			default:
			}
			r, err := c.ask(ctx, q)
			if errors.Is(err, context.DeadlineExceeded) && p.probing.CompareAndSwap(false, true) {
				go p.probe(c)
			}
			return r, err
		}
	}
}

// probe ends a child whose event loop is blocked, since it would fail every session's rules.
func (p *Python) probe(c *child) {
	defer p.probing.Store(false)
	ctx, cancel := context.WithTimeout(context.Background(), pingPatience)
	defer cancel()
	if _, err := c.ask(ctx, question{Op: "ping"}); errors.Is(err, context.DeadlineExceeded) {
		fmt.Fprintln(p.output, "statelock: a Python rule blocks its event loop; run blocking calls with asyncio.to_thread")
		c.kill()
	}
}
