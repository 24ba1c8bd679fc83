"""The supervisor: the process that runs one worker, answers its tools and enforces its limits."""
