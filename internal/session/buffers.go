package session

import (
	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
)

// takeBuffers reports whether a command is Playwright's setInputFiles, and if so makes a real upload of it.
// Its code never runs. Any other code that fills a file input is left to the guard.
func (s *session) takeBuffers(c *command) bool {
	input, buffers := files.FromPlaywright(c.Params)
	if len(buffers) == 0 {
		return false
	}
	// Playwright tries again after a protocol error, but shows an exception.
	answer := func(m cdp.Message) {
		result := cdp.Encode(cdp.Object{"result": cdp.Object{"type": "undefined"}})
		if m.Error != nil {
			result = thrown(m.Error)
			s.expectRetry(nil)
		}
		s.agent.answer(c, cdp.Message{Result: result})
	}
	// A record of the command must not hold the files.
	c.Params = cdp.Encode(cdp.Object{"objectId": input})
	uploads := make([]files.Upload, len(buffers))
	for i, b := range buffers {
		var err error
		if uploads[i], err = s.uploads.Take(b); err != nil {
			answer(cdp.Message{Error: declined("the upload failed: " + err.Error())})
			return true
		}
	}
	s.fillInput(c, nodeRef{Object: input}, uploads, answer)
	return true
}
