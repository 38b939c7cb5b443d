"""What leaves a case for others: verification, sheets and exported fingerprints."""
