"""Publishing to an MQTT broker, with QoS 1."""

import secrets
import socket
import ssl
import threading
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from monitor.config import StreamConfig
from monitor.store.tables import Record

TIMEOUT_SECONDS = 10.0
DEFAULT_PREFIX = "srpm"


class Mqtt:
    """One connection. After any ConnectionError it is closed, and another is made."""

    batch = 100
    # A broker that is killed may lose what it has just acknowledged, so that is sent again.
    doubt_seconds = 5.0

    def __init__(self, config: StreamConfig) -> None:
        assert config.mqtt
        parts, is_secure = config.mqtt.parts, config.mqtt.parts.scheme == "mqtts"
        prefix = unquote(parts.path).strip("/") or DEFAULT_PREFIX
        # A name is one level of the topic, and never a wildcard.
        self._stem = f"{prefix}/{quote(config.name, safe=' ')}"
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            f"srpm-{secrets.token_hex(8)}",
            protocol=MQTTv5,
            reconnect_on_failure=False,
        )
        self._news, self._problem = threading.Condition(), ""
        self._is_connected, self._acknowledged = False, 0
        client.on_connect, client.on_publish = self._connected, self._published
        client.on_disconnect = lambda *_: self._note("the broker closed the connection")
        client.on_socket_open = _without_delay
        if config.mqtt.login:
            client.username_pw_set(*config.mqtt.login)
        if is_secure:
            client.tls_set_context(ssl.create_default_context(cafile=config.ca_file))
        client.max_inflight_messages_set(self.batch)
        client.connect(parts.hostname or "", parts.port or (8883 if is_secure else 1883), 20)
        client.loop_start()

    def check(self) -> None:
        self._wait_until(0)

    def send(self, messages: Sequence[Record]) -> None:
        self.check()
        awaited = self._acknowledged + len(messages)
        for message in messages:
            self._client.publish(f"{self._stem}/{message.topic}", message.payload, qos=1)
        self._wait_until(awaited)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _wait_until(self, acknowledged: int) -> None:
        with self._news:
            is_answered = self._news.wait_for(
                lambda: (
                    self._problem or (self._is_connected and self._acknowledged >= acknowledged)
                ),
                TIMEOUT_SECONDS,
            )
        if self._problem or not is_answered:
            raise ConnectionError(0, self._problem or "the broker does not answer")

    def _note(self, problem: str) -> None:
        with self._news:
            self._problem = self._problem or problem
            self._news.notify_all()

    def _connected(self, _client: Client, _: Any, _flags: Any, reason: ReasonCode, __: Any) -> None:
        self._is_connected = not reason.is_failure
        self._note(f"the broker refused: {reason}" if reason.is_failure else "")

    def _published(self, _client: Client, _: Any, _id: int, reason: ReasonCode, __: Any) -> None:
        self._acknowledged += not reason.is_failure
        self._note(f"the broker refused a message: {reason}" if reason.is_failure else "")


def _without_delay(_client: Client, _: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
