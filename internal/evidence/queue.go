package evidence

import "sync"

// How far the background writer may fall behind.
const (
	maxQueuedJobs  = 1024
	maxQueuedBytes = 16 << 20
	maxShotBytes   = 64 << 20
)

// A job is one of: an intent, an outcome, a screenshot or a request's line.
type job struct {
	sequence int
	intent   *intentEntry
	outcome  *outcomeEntry
	shot     Shot
	jpeg     []byte
	request  []byte
	// line is what the journal gained.
	line []byte
	// size is about how much memory the job holds, jpeg aside.
	size int
}

// A queue carries jobs, in order, to one background writer. It is bounded by
// bytes as well as by count, which a channel is not. Its lock is never held
// while the disk is used.
type queue struct {
	mu      sync.Mutex // guards the fields below
	changed sync.Cond
	jobs    []job
	// added and done count jobs since the start.
	added, done int
	// bytes and shotBytes cover the jobs that are not done.
	bytes, shotBytes int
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
	for q.added-q.done >= maxQueuedJobs || q.bytes >= maxQueuedBytes {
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
	q.jobs = append(q.jobs, j)
	q.added++
	q.bytes += j.size
	q.shotBytes += len(j.jpeg)
	q.changed.Broadcast()
}

// wait returns once the jobs added so far are done.
func (q *queue) wait() {
	q.mu.Lock()
	defer q.mu.Unlock()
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

// serve hands write all the jobs that are waiting, again and again. write
// returns how many bytes of screenshots it still holds.
func (q *queue) serve(write func([]job) (held int)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.jobs) > 0 || !q.closed {
		if len(q.jobs) == 0 {
			q.changed.Wait()
			continue
		}
		batch := q.jobs
		q.jobs = nil
		q.mu.Unlock()
		held := write(batch)
		q.mu.Lock()
		q.held = held
		q.done += len(batch)
		for _, j := range batch {
			q.bytes -= j.size
			q.shotBytes -= len(j.jpeg)
		}
		q.changed.Broadcast()
	}
}
