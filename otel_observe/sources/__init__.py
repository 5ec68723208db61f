"""Where input comes from: transcripts, archives, a processor, Prometheus."""
