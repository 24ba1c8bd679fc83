# What you want to read about, and what not. The model scores each item against this.
interests: Anything that is new and substantial.

# Items are scored from 0 to 10. A brief lists those with this score or more.
least_score: 6

# The most items that the model reads for one brief. The rest wait for the next.
items_per_brief: 40

# How many of a new source's latest items go into a brief. Its others count as read.
first_items: 3
