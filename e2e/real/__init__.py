"""Software written by others, used through Statelock."""
