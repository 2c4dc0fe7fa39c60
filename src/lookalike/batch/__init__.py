"""Many photos through a method: threads, Ray, resuming and output."""
