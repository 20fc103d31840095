"""Verdicts and alerts on their way out, to an MQTT broker or a webhook."""
