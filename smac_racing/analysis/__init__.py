"""What can be learnt from stored runs: the study and parameter importance."""
