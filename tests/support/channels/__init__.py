"""Stand-ins for the chat services, and the operator's end of them."""
