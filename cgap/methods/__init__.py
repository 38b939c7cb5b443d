"""Published methods that cgap is compared with: arrays in, arrays out."""
