"""Groups of photos from one sensor, and the audit of the references."""
