"""The spatial random partition model (sRPM) and perfect simulation, on arrays."""
