"""`cgap evaluate`: methods compared on repeated draws from a labelled set."""
