"""The stages of `cgap triage`."""
