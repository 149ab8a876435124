"""The climb as a job runs it: on its workers, within its budget, and from its stored runs."""
