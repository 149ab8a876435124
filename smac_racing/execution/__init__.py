"""Process supervision, workers and the run store. Nothing else starts a process."""
