"""POSTing each message as JSON."""

import logging
import ssl
from collections.abc import Sequence

import httpx

from monitor.config import StreamConfig
from monitor.store.tables import Record

TIMEOUT_SECONDS = 10.0

logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log the whole address.


class Webhook:
    batch = 1
    doubt_seconds = 0.0

    def __init__(self, config: StreamConfig) -> None:
        assert config.webhook
        self._url = config.webhook.url
        trusted = ssl.create_default_context(cafile=config.ca_file)
        # No redirect and no proxy: only the configured host is contacted.
        self._client = httpx.Client(verify=trusted, timeout=TIMEOUT_SECONDS, trust_env=False)

    def check(self) -> None:
        pass

    def send(self, messages: Sequence[Record]) -> None:
        for message in messages:
            headers = {"Content-Type": "application/json", "Idempotency-Key": f"srpm-{message.id}"}
            try:
                answer = self._client.post(self._url, content=message.payload, headers=headers)
            except httpx.TransportError as error:
                raise ConnectionError(0, str(error) or type(error).__name__) from None
            if not answer.is_success:
                raise ConnectionError(0, f"it answered with status {answer.status_code}")

    def close(self) -> None:
        self._client.close()
