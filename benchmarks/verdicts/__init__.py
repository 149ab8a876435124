"""Whether what a job says and promises is true."""
