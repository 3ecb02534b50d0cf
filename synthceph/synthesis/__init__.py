"""From a ZTE MRI to a synthetic CBCT."""
