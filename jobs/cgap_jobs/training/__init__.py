"""`cgap train` and `cgap tune`: from a finished case to a network, and back into `closest`."""
