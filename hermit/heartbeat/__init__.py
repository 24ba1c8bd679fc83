"""The periodic check of the operator's checklist, and the alerts that it raises."""
