"""Real clients, each doing the same jobs on one portal. docs/clients.md shows the result."""
