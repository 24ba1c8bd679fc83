"""The data types of the memory, of topic pages and raw notes, and of recall searches."""
