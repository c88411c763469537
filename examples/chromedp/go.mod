module github.com/statelock/statelock/examples/chromedp

go 1.26.8

require (
	github.com/chromedp/chromedp v0.24.8
	github.com/statelock/statelock v0.0.0
)

require (
	github.com/chromedp/cdproto v0.161.4 // indirect
	github.com/go-json-experiment/json v1.27.2 // indirect
)

replace github.com/statelock/statelock => ../..
