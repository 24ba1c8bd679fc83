"""The limits on spending."""
