"""What belongs to this clone or machine alone, and is never committed."""
