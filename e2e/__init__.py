"""End-to-end tests: real clients and a real Chromium against the built binary."""
