//go:build ignore

// Run by test_chromedp.py in the module of examples/chromedp. The file jobs go through `statelock connect`.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"

	"github.com/statelock/statelock/client"
)

type css = chromedp.CSS

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func do(ctx context.Context, steps ...chromedp.Action[chromedp.Void]) {
	must(0, chromedp.Do(ctx, steps...))
}

func open(job string) chromedp.Action[chromedp.Void] {
	return chromedp.Navigate(os.Getenv("PORTAL_URL") + "/" + job)
}

func connect(address string) context.Context {
	ctx, _ := remote.NewAllocator(context.Background(), address)
	ctx, _ = chromedp.NewContext(ctx)
	return ctx
}

// confirm clicks the button in another target of the same browser.
func confirm(ctx context.Context, id target.ID) {
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithTargetID(id))
	do(ctx, chromedp.Click(css("#confirm")))
}

func main() {
	ctx := connect(os.Getenv("CONNECT_URL"))
	do(ctx, open("download"))
	folder := filepath.Dir(os.Getenv("PORTAL_SAVED"))
	must(chromedp.Call(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder, EventsEnabled: new(true)}))
	completed := func(e browser.EventDownloadProgress) bool { return e.State == "completed" }
	must(chromedp.Run(ctx, chromedp.WaitEvent(browser.DownloadProgress, completed, chromedp.Click(css("#statement")))))
	// Last in its tab, since leaving the page could cut the upload short.
	do(ctx, open("upload"), chromedp.SetUploadFiles(css("#file"), []string{os.Getenv("PORTAL_REMITTANCE")}))

	session := must(client.Client{}.CreateSession(context.Background(), client.SessionOptions{}))
	ctx = connect(session.WSURL)
	submit := func(button css) {
		must(chromedp.Run(ctx, chromedp.WaitEvent(page.LoadEventFired, nil, chromedp.Click(button))))
	}
	do(ctx, open("task"), chromedp.Click(css("#pay")))
	do(ctx, open("login"), chromedp.SendKeys(css("#password"), "{{secret:password}}"))
	submit("#enter")
	do(ctx, open("form"), chromedp.SetValue(css("#account"), "Savings"), chromedp.Click(css("#urgent")))
	submit("#save")

	popup := chromedp.WaitNewTarget(ctx, func(info *target.Info) bool { return info.URL != "" })
	do(ctx, open("popup"), chromedp.Click(css("#open")))
	confirm(ctx, <-popup)

	do(ctx, open("iframe"))
	for _, info := range must(chromedp.Targets(ctx)) {
		if info.Type == "iframe" {
			confirm(ctx, info.TargetID)
		}
	}

	do(ctx, open("forbidden"))
	fmt.Println(session.Explain(ctx, chromedp.Do(ctx, chromedp.Click(css("#delete")))))
}
