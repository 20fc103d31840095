"""Mosquitto on loopback, and a subscriber to it."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.plant import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def find_mosquitto():
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


class Broker:
    """It keeps its sessions on disk. `more` are further lines of its configuration."""

    def __init__(self, plant, *more):
        self.port, self._plant, self._config = free_port(), plant, plant.root / "mosquitto.conf"
        lines = [
            *("per_listener_settings true", "user root", "set_tcp_nodelay true"),
            *("persistence true", f"persistence_location {plant.root}/", "max_queued_messages 0"),
            *("autosave_interval 1", f"listener {self.port} 127.0.0.1", "allow_anonymous true"),
        ]
        self._config.write_text("\n".join([*lines, *more, ""]))
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [find_mosquitto(), "-c", self._config], stderr=subprocess.DEVNULL
        )
        self._plant.callback(self.process.wait)
        self._plant.callback(self.process.kill)
        wait_for(lambda: is_listening(self.port), 20)

    def subscribe(self):
        """The list that gets each message's topic, content and time."""
        received, subscribed = [], []
        client = Client(CallbackAPIVersion.VERSION2, "gate", clean_session=False)
        client.on_message = lambda _, __, message: received.append(
            (message.topic, json.loads(message.payload), time.monotonic())
        )
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        self._plant.callback(client.loop_stop)
        self._plant.callback(client.disconnect)
        wait_for(lambda: subscribed, 20)
        return received
