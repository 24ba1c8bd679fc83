"""The budget's settings and periods, prices, and the usage that is counted against them."""
