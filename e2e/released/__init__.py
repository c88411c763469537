"""What a release stored, and the tests that today's program opens it. See README.md."""
