"""Making frames comparable: binning, alignment and correction of light."""
