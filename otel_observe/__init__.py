"""Find where coding agents struggle in a repository, why, and whether a fix helped."""
