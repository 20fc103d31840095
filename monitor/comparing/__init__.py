"""The work of `compare`: files in, verdicts, maps and a plot out."""
