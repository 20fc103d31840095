"""Each site's log odds of a move, calibrated on in-control frames that the fit did not see."""
