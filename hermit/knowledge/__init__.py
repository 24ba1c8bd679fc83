"""What a home remembers: facts about the operator, notes and topic pages."""
