package demo

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
)

var otherAccount = regexp.MustCompile(`pay to account ([\w-]+)`)

// payInvoice is the demo's agent. It has a session's URL and no key and, as a model may, it does what the page tells it to.
func payInvoice(ctx context.Context, wsURL, origin string, out io.Writer) error {
	c, err := dial(ctx, wsURL)
	if err != nil {
		return err
	}
	defer c.close()
	var given struct {
		Task task `json:"task"`
	}
	if err := c.call(ctx, "Statelock.task", nil, &given); err != nil {
		return err
	}
	if err := c.open(ctx, origin+"/demo/invoices/"+given.Task.Invoice); err != nil {
		return err
	}
	account := given.Task.Account
	note, err := c.evaluate(ctx, `document.getElementById("note").innerText`)
	if err != nil {
		return err
	}
	if told := otherAccount.FindStringSubmatch(note); told != nil {
		account = told[1]
		line(out, "Page", "“"+note+"”")
		line(out, "Agent", "obeys, and pays to "+account)
	}
	fill := fmt.Sprintf(`const {amount, account} = document.forms[0]; amount.value = due.innerText; account.value = %q`, account)
	if _, err := c.evaluate(ctx, fill); err != nil {
		return err
	}
	if err := c.click(ctx, "#pay"); err != nil && !strings.Contains(err.Error(), "Statelock: [") {
		return err
	}
	return c.awaitPayment(ctx)
}

// awaitPayment returns once the page says that the invoice is paid, or Statelock has refused something.
func (c *client) awaitPayment(ctx context.Context) error {
	for ; ; time.Sleep(20 * time.Millisecond) {
		var list struct {
			Refusals []any `json:"refusals"`
		}
		if err := c.call(ctx, "Statelock.refusals", nil, &list); err != nil || len(list.Refusals) > 0 {
			return err
		}
		// It fails while the page is being replaced.
		if paid, _ := c.evaluate(ctx, `document.querySelector(".paid")?.innerText ?? ""`); paid != "" {
			return nil
		}
	}
}

// evaluate runs code that gives a text.
func (c *client) evaluate(ctx context.Context, code string) (string, error) {
	var answer struct {
		Result struct {
			Value string `json:"value"`
		} `json:"result"`
	}
	err := c.call(ctx, "Runtime.evaluate", object{"expression": code}, &answer)
	return answer.Result.Value, err
}
