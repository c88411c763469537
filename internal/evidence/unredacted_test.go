package evidence

import (
	"errors"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func TestAnUnredactedFieldsValueIsKeptEverywhereUnlessItIsASecret(t *testing.T) {
	const invoice, remembered, card, password = "4111111111111111", "123456789", "5500005555555559", "378282246310005"
	store, s := begin(t, Options{})
	s.Unredacted([]string{"invoice", "order", "pin"})
	s.Hide(password)
	i := click(1)
	i.State.Fields = map[string]string{"invoice": "No. " + invoice, "card": card, "pin": password}
	i.State.Text = &policy.Text{Value: strings.Join([]string{invoice, remembered, card}, ", ")}
	i.Remembered = policy.Memory{"order": {Value: remembered}}
	i.Verdict.Reason = invoice + " is not " + card
	must(t, errors.Join(s.Record(i, false), s.Close()))
	wantRecord(t, s, 1, map[string]any{
		"context.browser_state.extracted_fields.invoice": "No. " + invoice, "context.remembered.order.value": remembered,
		"context.browser_state.page_text": invoice + ", " + remembered + ", [REDACTED]", "verdict.reason": invoice + " is not [REDACTED]",
	})
	if all := everything(t, store); strings.Contains(all, card) || strings.Contains(all, password) {
		t.Error("a card number or a password was stored")
	}
}
