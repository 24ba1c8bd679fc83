"""Changes to the home that wait for the operator's yes: proposing, applying and reverting."""
