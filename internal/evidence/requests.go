package evidence

import (
	"maps"
	"slices"
)

// Request appends a line to network.jsonl. A failure to write it is returned by the next call that can fail.
func (s *Session) Request(r Request) {
	_ = s.use(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.appendRequest(s.encoder.request(r))
	})
}

// Send is Request for one that must not leave unless it is stored, and returns the number that
// its Answer takes. The line survives the death of the process and, with durable set, a power cut.
func (s *Session) Send(r Request, durable bool) (number int, err error) {
	err = s.use(func() error {
		if number, err = s.appendSent(r); err != nil || !durable {
			return err
		}
		return s.fail(s.network.file.Sync())
	})
	return number, err
}

func (s *Session) appendSent(r Request) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Its answer goes into the journal.
	if err := s.journal.check(); err != nil {
		return 0, s.fail(err)
	}
	s.sent++
	line := s.encoder.request(r)
	line.Number, s.unanswered[s.sent] = s.sent, true
	return s.sent, s.appendRequest(line)
}

// appendRequest writes one line, and queues it for signing. s.mu must be held.
func (s *Session) appendRequest(r RequestLine) error {
	if err := s.err(); err != nil {
		return err
	}
	line, err := marshalLine(r)
	if err == nil {
		err = s.network.append(line)
	}
	if err != nil {
		return s.fail(err)
	}
	s.queue.push(job{request: line, size: len(line)})
	return nil
}

// Answer appends to the journal what came of a request. With durable set, it survives a power cut.
func (s *Session) Answer(a Answer, durable bool) error {
	return s.use(func() error {
		if err := s.appendAnswer(a); err != nil || !durable {
			return err
		}
		return s.fail(s.journal.file.Sync())
	})
}

func (s *Session) appendAnswer(a Answer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unanswered, a.Request)
	return s.append(s.encoder.answer(a))
}

// endRequests says of those that are left that no answer came. s.life must be held for writing.
func (s *Session) endRequests() {
	for _, number := range slices.Sorted(maps.Keys(s.unanswered)) {
		_ = s.appendAnswer(Answer{Request: number, Failure: "no answer had come when the session ended"}) // Close reports a failure.
	}
}
