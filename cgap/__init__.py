"""Source camera identification: arrays in, arrays out."""
