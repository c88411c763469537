package cdp

import (
	"bufio"
	"strings"
	"testing"
)

func TestALargeRequestBodyIsDroppedUnlessARuleReadsIt(t *testing.T) {
	paused := func(url, text string, parts ...string) string {
		return `{"method":"Fetch.requestPaused","params":{"requestId":"1","request":{"url":"` + url + `","method":"POST",` +
			`"headers":{"bytes":"a\\","postData":"\"bytes\":\""},"postData":` + text + `,"hasPostData":true,"postDataEntries":[{"bytes":` +
			strings.Join(parts, `},{"bytes":`) + `}]},"frameId":"F"},"sessionId":"S"}`
	}
	quoted := func(unit string, n int) string { return `"` + strings.Repeat(unit, n) + `"` }
	text, half, large := quoted(`a\"\\`, 100_000), quoted("AAAA", smallBody/5), quoted("AAAA", smallBody)
	answer := `{"id":1,"result":{"bytes":` + large + `}}`

	c := &Conn{BodyLimit: func(method, url string) int {
		if method == "POST" && url == "/pay" {
			return 3 * smallBody
		}
		return 0
	}}
	for i, test := range []struct{ sent, want string }{
		{paused("/", `"a"`, `"YQ=="`), paused("/", `"a"`, `"YQ=="`)},
		{paused("/", text, half), paused("/", "null", half)},
		{paused("/", text, large), paused("/", "null", "null")},
		{paused("/", text, half, half, half), paused("/", "null", half, "null", "null")},
		{paused("/pay", text, large), paused("/pay", "null", large)},
		{paused("/pay", text, large, half), paused("/pay", "null", large, "null")},
		{answer, answer},
	} {
		reader := bufio.NewReaderSize(strings.NewReader(test.sent+"\x00{}\x00"), 4099)
		for _, want := range []string{test.want, "{}"} {
			if got, err := c.read(reader); err != nil || string(got) != want {
				t.Errorf("case %d: got %d bytes, want %d: %.300s (%v)", i, len(got), len(want), got, err)
			}
		}
	}
}
