"""Reading a home's files into a `HomeState`, and finding what was changed by hand."""
