"""Addresses of cameras and receivers. Their secrets go to the other end and to nothing else."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import AfterValidator, PlainSerializer, PlainValidator

CAMERA_SCHEMES = ("rtsp", "rtsps", "http", "https")
ORIGIN = r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?"
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def login(self) -> tuple[str, str | None] | None:
        name, password = self.parts.username, self.parts.password
        return (unquote(name), password and unquote(password)) if name else None

    def __str__(self) -> str:
        """Cameras and webhooks carry secrets in the path and the query too, so only the host."""
        return f"{self.parts.scheme}://{self.parts.netloc.rpartition('@')[2]}"


def is_address(text: object) -> bool:
    return isinstance(text, str) and bool(_ADDRESS.match(text))


def address_of(*schemes: str) -> Any:
    def check(value: Any) -> Address:
        text = value.url if isinstance(value, Address) else value
        try:
            parts = urlsplit(text.strip())
            # An @ further on is the end of a password that holds one of / ? and #.
            is_cut = "@" in parts.path + parts.query + parts.fragment and ":" in parts.netloc
            if parts.scheme in schemes and parts.hostname and parts.port != 0 and not is_cut:
                return Address(text.strip())
        except (ValueError, AttributeError):
            pass
        raise ValueError(
            f"must look like {schemes[0]}://user:password@host:port/path, with the scheme "
            f"{' or '.join(schemes)}; in a password, write / as %2F, ? as %3F and # as %23"
        )

    return PlainValidator(check)


def _host(text: str) -> str:
    """As `scheme://host`, with its port if it has one."""
    text = text.lower().removesuffix("/")
    text = text if is_address(text) else f"https://{text}"
    if not re.fullmatch(rf"{ORIGIN}|s3://[a-z0-9][a-z0-9.-]+", text, re.ASCII):
        raise ValueError("must look like name, http://name:8080 or s3://bucket, with no path")
    return text


_SHOWN = PlainSerializer(lambda address: str(address), return_type=str)
Camera = Annotated[Address, address_of(*CAMERA_SCHEMES), _SHOWN]
Broker = Annotated[Address, address_of("mqtt", "mqtts"), _SHOWN]
WebAddress = Annotated[Address, address_of("https", "http"), _SHOWN]
Host = Annotated[str, AfterValidator(_host)]
