"""HTTP to a stream's configured hosts and to no others, whatever a link or a redirect names."""

import logging
import os
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import BaseAdapter, HTTPAdapter
from urllib3.util import Retry

from monitor.config import StreamConfig
from monitor.config.addresses import Address
from monitor.errors import UserError

TIMEOUT_SECONDS = 30.0
RETRY = Retry(
    total=3,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=None,  # A search may go on by POST, and changes nothing.
    raise_on_status=False,
)
_USUAL_PORTS = {"http": 80, "https": 443}

logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its warnings quote whole addresses.


class SourceError(UserError):
    """A server did not give what was asked. The message holds no more of an address than a host."""


class UnlistedHostError(SourceError):
    def __init__(self, url: str) -> None:
        super().__init__(f"{Address(url)} is not among stac_hosts, so it is not contacted")


def bad_answer(response: requests.Response) -> SourceError:
    phrases = {status.value: status.phrase for status in HTTPStatus}
    status = f"{response.status_code} {phrases.get(response.status_code, '')}"
    return SourceError(f"{Address(response.url)} answered {status.strip()}")


class Hosts(requests.Session):
    """Every request, also after a redirect, goes by the adapter for the start of its address."""

    def __init__(self, config: StreamConfig) -> None:
        assert config.stac
        super().__init__()
        self.adapters.clear()
        self._buckets = [host for host in config.stac_hosts if host.startswith("s3://")]
        for host in config.stac_hosts:
            if host in self._buckets:
                self.mount(_bucket_address(host), _Bucket(max_retries=RETRY))
            else:
                self._allow(host, HTTPAdapter(max_retries=RETRY))
        self._allow(str(config.stac), _Catalogue(config))

    def _allow(self, origin: str, adapter: BaseAdapter) -> None:
        usual = f":{_USUAL_PORTS[urlsplit(origin).scheme]}"
        self.mount(f"{origin.removesuffix(usual)}/", adapter)
        if not urlsplit(origin.removesuffix(usual)).port:
            self.mount(f"{origin.removesuffix(usual)}{usual}/", adapter)

    def get_adapter(self, url: str) -> BaseAdapter:
        try:
            return super().get_adapter(url)
        except requests.exceptions.InvalidSchema:
            raise UnlistedHostError(url) from None

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        try:
            return super().send(request, **options | {"timeout": TIMEOUT_SECONDS})
        except requests.RequestException as error:
            raise failure(str(request.url), error) from None

    def over_http(self, href: str) -> str:
        """The address at which an asset is fetched."""
        if not href.startswith("s3://"):
            return href
        bucket, _, key = href.removeprefix("s3://").partition("/")
        if f"s3://{bucket}" not in self._buckets:
            raise UnlistedHostError(href)
        return _bucket_address(f"s3://{bucket}") + quote(key)


def failure(url: str, error: Exception) -> SourceError:
    """By its kind alone, since the libraries' own messages quote the address."""
    kinds = {
        requests.exceptions.SSLError: "has a certificate that cannot be verified",
        requests.Timeout: "did not answer in time",
        requests.TooManyRedirects: "redirects without end",
    }
    known = (text for kind, text in kinds.items() if isinstance(error, kind))
    return SourceError(f"{Address(url)} {next(known, 'cannot be reached, or broke off')}")


class _Catalogue(HTTPAdapter):
    """The API's own host, which alone gets the login or the token."""

    def __init__(self, config: StreamConfig) -> None:
        super().__init__(max_retries=RETRY)
        self._login, self._token = config.stac and config.stac.login, config.stac_token

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        request = request.copy()  # A redirect starts from the original.
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token.get_secret_value()}"
        elif self._login:
            request.prepare_auth((self._login[0], self._login[1] or ""))
        return super().send(request, *args, **options)


class _Bucket(HTTPAdapter):
    """Signs with keys from the environment. Looking further for keys would contact other hosts."""

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        keys = [os.environ.get(f"AWS_{name}") for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")]
        if all(keys):
            from botocore.auth import S3SigV4Auth
            from botocore.awsrequest import AWSRequest
            from botocore.credentials import Credentials

            payer = os.environ.get("AWS_REQUEST_PAYER")
            signed = AWSRequest("GET", request.url, {"x-amz-request-payer": payer} if payer else {})
            credentials = Credentials(*keys, os.environ.get("AWS_SESSION_TOKEN"))
            S3SigV4Auth(credentials, "s3", _region()).add_auth(signed)
            request = request.copy()
            request.headers.update(signed.headers.items())
        return super().send(request, *args, **options)


def _region() -> str:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"


def _bucket_address(bucket: str) -> str:
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or f"https://s3.{_region()}.amazonaws.com"
    return f"{endpoint.rstrip('/')}/{bucket.removeprefix('s3://')}/"
