"""Traffic folders: imported from captures, logs and lists, or generated."""
