"""From fingerprints to a verdict and a lead for each photo."""
