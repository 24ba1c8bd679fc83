"""Reports that code writes."""
