"""Gets sessions to an endpoint or an archive, sending only what is new."""
