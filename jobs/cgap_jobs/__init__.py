"""The `cgap` command and the jobs behind it."""
