package review

// An EndOrder is a reviewer's demand that a session end. It is the cause with which
// the server cancels the session's context.
type EndOrder struct {
	ReviewerID, Comment string
}

func (o *EndOrder) Error() string {
	if o.Comment == "" {
		return "Reviewer " + o.ReviewerID + " ended the session"
	}
	return "Reviewer " + o.ReviewerID + " ended the session: " + o.Comment
}
