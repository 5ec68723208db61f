"""One thin module a command. The only place that prints or picks an exit code."""
