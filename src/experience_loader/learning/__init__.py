"""What recorded conversations say about a library."""
