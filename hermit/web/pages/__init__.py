"""The dashboard's pages, with one module for each and a few parts that they share."""
