package tasks

import "sync"

// A Queue runs tasks of a group one at a time, in order. It has a goroutine only while it has work.
type Queue struct {
	group *Group

	mu      sync.Mutex // guards the fields below
	tasks   []func()
	running bool
}

// NewQueue returns an empty queue.
func (g *Group) NewQueue() *Queue { return &Queue{group: g} }

// Add never waits.
func (q *Queue) Add(task func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = append(q.tasks, task)
	if !q.running {
		q.running = true
		q.group.Go(q.drain)
	}
}

func (q *Queue) drain() {
	for {
		q.mu.Lock()
		tasks := q.tasks
		q.tasks, q.running = nil, len(tasks) > 0
		q.mu.Unlock()
		if len(tasks) == 0 {
			return
		}
		for i, task := range tasks {
			tasks[i] = nil
			q.group.Run(task)
		}
	}
}

// A Count is of work in progress. Unlike with a sync.WaitGroup, more may begin during a wait.
type Count struct {
	mu      sync.Mutex // guards the fields below
	running int
	waiting []func()
}

// Begin counts one piece of work until end is called.
func (c *Count) Begin() (end func()) {
	c.change(1)
	return func() { c.change(-1) }
}

// AtZero calls then once no work is in progress, which may be at once. Neither may wait.
func (c *Count) AtZero(then func()) { c.change(0, then) }

func (c *Count) change(by int, then ...func()) {
	var due []func()
	c.mu.Lock()
	c.waiting = append(c.waiting, then...)
	if c.running += by; c.running == 0 {
		due, c.waiting = c.waiting, nil
	}
	c.mu.Unlock()
	for _, then := range due {
		then()
	}
}
