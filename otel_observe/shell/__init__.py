"""What a command line did."""
