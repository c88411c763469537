"""Times one Playwright script on bare Chromium, Statelock and statelock-ai. Run it with scripts/bench."""
