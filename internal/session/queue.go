package session

import "sync"

// A queue runs jobs one at a time, in order. It has a goroutine only while it has work.
type queue struct {
	mu      sync.Mutex // guards the fields below
	jobs    []func()
	running bool
}

func (q *queue) add(job func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.jobs = append(q.jobs, job)
	if !q.running {
		q.running = true
		go q.drain()
	}
}

func (q *queue) drain() {
	for {
		q.mu.Lock()
		jobs := q.jobs
		q.jobs, q.running = nil, len(jobs) > 0
		q.mu.Unlock()
		if len(jobs) == 0 {
			return
		}
		for i, job := range jobs {
			jobs[i] = nil
			job()
		}
	}
}

// tasks counts work in progress. Unlike with a sync.WaitGroup, more may begin during a wait.
type tasks struct {
	mu      sync.Mutex // guards the fields below
	running int
	waiting []func()
}

func (t *tasks) begin() (end func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.running--; t.running == 0 {
			for _, then := range t.waiting {
				go then()
			}
			t.waiting = nil
		}
	}
}

func (t *tasks) start(work func()) {
	end := t.begin()
	go func() {
		defer end()
		work()
	}()
}

// after calls then once nothing is running, which may be at once. It never waits.
func (t *tasks) after(then func()) {
	t.mu.Lock()
	idle := t.running == 0
	if !idle {
		t.waiting = append(t.waiting, then)
	}
	t.mu.Unlock()
	if idle {
		then()
	}
}
