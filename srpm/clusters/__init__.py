"""The sRPM of normal: a partition of sites, its NIW posteriors and their predictive."""
