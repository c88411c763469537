package evidence

import (
	"sync"
	"time"
)

// How far the background writer may fall behind.
const (
	maxQueuedJobs  = 1024
	maxQueuedBytes = 16 << 20
	maxShotBytes   = 64 << 20
	// Jobs share a page's text in memory, but each record repeats it.
	maxRepeatedBytes = 128 << 20
)

// lull is how long no job must come before the writer starts. Actions come in bursts,
// and the files can be made while the agent thinks.
const lull = 50 * time.Millisecond

// A job is one of: a journal's entry, a screenshot or a request's line.
type job struct {
	sequence int
	entry    *Entry
	shot     Shot
	jpeg     []byte
	request  []byte
	// line is what the journal gained.
	line []byte
	// size is about how much memory the job holds, jpeg aside.
	size int
}

// repeats returns the size of the page text that the job's record will hold.
func (j job) repeats() int {
	if j.entry == nil || j.entry.State == nil {
		return 0
	}
	return len(valueOf(j.entry.State.Text))
}

// A queue carries jobs, in order, to one background writer. It is bounded by
// bytes as well as by count, which a channel is not. Its lock is never held
// while the disk is used.
type queue struct {
	mu      sync.Mutex // guards the fields below
	changed sync.Cond
	jobs    []job
	// first and last are when the oldest and the newest of jobs came.
	first, last time.Time
	// added and done count jobs since the start, and awaited those that a caller is waiting for.
	added, done, awaited int
	// These cover the jobs that are not done.
	bytes, shotBytes, repeatedBytes int
	// held is the size of the screenshots that the writer keeps for later.
	held   int
	closed bool
}

func newQueue() *queue {
	q := &queue{}
	q.changed.L = &q.mu
	return q
}

// push adds j, once there is room.
func (q *queue) push(j job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.added-q.done >= maxQueuedJobs || q.bytes >= maxQueuedBytes || q.repeatedBytes >= maxRepeatedBytes {
		q.changed.Wait()
	}
	q.add(j)
}

// offer adds a screenshot if there is room now.
func (q *queue) offer(j job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed && q.shotBytes+q.held+len(j.jpeg) <= maxShotBytes {
		q.add(j)
	}
}

func (q *queue) add(j job) {
	q.jobs, q.last = append(q.jobs, j), time.Now()
	q.added++
	q.bytes += j.size
	q.shotBytes += len(j.jpeg)
	q.repeatedBytes += j.repeats()
	if len(q.jobs) == 1 {
		q.first = q.last
	}
	if len(q.jobs) == 1 || q.urgent() {
		q.changed.Broadcast()
	}
}

// urgent reports whether the writer must not wait for a lull.
func (q *queue) urgent() bool {
	return q.closed || q.done < q.awaited ||
		len(q.jobs) >= maxQueuedJobs/2 || q.bytes >= maxQueuedBytes/2 || q.shotBytes >= maxShotBytes/2 || q.repeatedBytes >= maxRepeatedBytes
}

// wait returns once the jobs added so far are done.
func (q *queue) wait() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.awaited = q.added
	q.changed.Broadcast()
	for goal := q.added; q.done < goal; {
		q.changed.Wait()
	}
}

// close makes serve return once the queue is empty.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}

// serve hands write all the jobs that are waiting, and when the first of them came,
// again and again. write returns how many bytes of screenshots it still holds.
func (q *queue) serve(write func(batch []job, since time.Time) (held int)) {
	alarm := time.AfterFunc(lull, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.changed.Broadcast()
	})
	defer alarm.Stop()
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.jobs) > 0 || !q.closed {
		if len(q.jobs) == 0 {
			q.changed.Wait()
			continue
		}
		if left := min(lull-time.Since(q.last), signEvery-time.Since(q.first)); left > 0 && !q.urgent() {
			alarm.Reset(left)
			q.changed.Wait()
			continue
		}
		batch, since := q.jobs, q.first
		q.jobs = nil
		q.mu.Unlock()
		held := write(batch, since)
		q.mu.Lock()
		q.held = held
		q.done += len(batch)
		for _, j := range batch {
			q.bytes -= j.size
			q.shotBytes -= len(j.jpeg)
			q.repeatedBytes -= j.repeats()
		}
		q.changed.Broadcast()
	}
}
