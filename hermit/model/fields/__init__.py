"""How a record declares its keys, and how their values are parsed and written."""
