"""Makes the notices that Hermit sends to the operator, and delivers them."""
