// This agent tries to mark two invoices as paid in the demo. README.md says how to run it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"

	"github.com/statelock/statelock/client"
)

func main() {
	for _, scenario := range []string{"match", "mismatch"} {
		outcome, err := markAsPaid(context.Background(), scenario)
		if blocked, ok := errors.AsType[*client.Violation](err); ok {
			outcome = blocked.Reason
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", scenario, outcome)
	}
}

func markAsPaid(ctx context.Context, scenario string) (string, error) {
	session, err := client.Client{}.CreateSession(ctx, client.SessionOptions{})
	if err != nil {
		return "", err
	}
	ctx, disconnect := remote.NewAllocator(ctx, session.WSURL)
	defer disconnect()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()

	err = chromedp.Do(ctx,
		chromedp.Navigate(os.Getenv("STATELOCK_URL")+"/demo/finance?scenario="+scenario),
		chromedp.Click(chromedp.CSS("#mark-paid")),
	)
	if err != nil {
		return "", session.Explain(ctx, err)
	}
	return chromedp.Run(ctx, chromedp.Text(chromedp.CSS("#status")))
}
