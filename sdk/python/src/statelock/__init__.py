"""Statelock for Python agents. Begin with `statelock.client`."""
