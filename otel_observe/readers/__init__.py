"""One module a transcript format, and the rules that turn what they record into private-free steps."""
