package network

import (
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
)

// judgeFiles applies restrict_uploads to the files in a request's body.
func (m *Monitor) judgeFiles(r *request) policy.Verdict {
	sent := m.forRules(r)
	if _, dropped := m.Policy.Dropped(sent); !r.Request.HasBody || dropped {
		return policy.Verdict{Allowed: true}
	} else if sent.BodyUnreadable {
		return policy.Block("restrict_uploads", "Blocked "+sent.Method+" "+address(sent.URL)+" because its body cannot be read, and may hold any file")
	}
	parts, err := params.Parts(r.contentType(), sent.Body)
	if _, unparsed := params.New(sent.URL, sent.Headers, sent.Body, false).Names(); err != nil && unparsed != nil {
		// A body that is no form and no JSON is itself a file, without a name.
		parts = []params.Part{{File: new(params.File), Content: sent.Body}}
	}
	var upload policy.Upload
	var possible []policy.Content
	for _, part := range parts {
		switch {
		case part.Encoded:
			return policy.Block("restrict_uploads", "Blocked "+sent.Method+" "+address(sent.URL)+" because a part of its form is encoded, and may hold any file")
		case part.File == nil, part.File.Name == "" && len(part.Content) == 0:
		case sent.WithoutFiles && len(part.Content) == 0:
			// Chromium does not show a file from disk, and code can give it any name. So it may be any that a page was given.
			for _, file := range m.Uploaded() {
				file.Name = part.File.Name
				possible = append(possible, file)
			}
			upload.Files = append(upload.Files, policy.Content{Name: part.File.Name})
		default:
			upload.Files = append(upload.Files, files.Describe(part.File.Name, part.Content))
		}
	}
	for _, file := range possible {
		if v := m.Policy.RequestUpload(policy.Upload{Files: []policy.Content{file}}, []string{sent.URL}); !v.Allowed {
			v.Reason += ". That is so of one of the session's uploads, and the request does not show which it holds"
			return v
		}
	}
	return m.Policy.RequestUpload(upload, []string{sent.URL})
}
