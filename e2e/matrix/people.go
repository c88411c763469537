//go:build ignore

// Run by test_people.py in the module of examples/chromedp.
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
	session, err := client.Client{}.CreateSession(context.Background(), client.SessionOptions{})
	if err != nil {
		log.Fatal(err)
	}
	ctx, _ := remote.NewAllocator(context.Background(), session.WSURL)
	ctx, _ = chromedp.NewContext(ctx)
	err = session.Explain(ctx, chromedp.Do(ctx, chromedp.Navigate(os.Getenv("PAGE_URL")), chromedp.Click(chromedp.CSS("#pay"))))
	refusal, refused := errors.AsType[*client.Refusal](err)
	if !refused {
		log.Fatal(err)
	}
	fmt.Println(refusal.Rule, refusal.Reason)
	help, err := client.AskForHelp(ctx, chromedp.FromContext(ctx).Browser, "A code")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(help.ReviewerID, help.Note)
}
