"""The folder that a triage writes, and that every other command opens."""
