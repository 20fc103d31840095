"""The daemon and the command line around `srpm`."""
