"""What makes a frame comparable with the reference: binning, registration and light."""
