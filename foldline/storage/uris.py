"""Turning a URI such as `s3://bucket/run` into a pyarrow filesystem and a path on it."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode
from urllib.request import url2pathname

from foldline.errors import BadInput, unknown_name

SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs", "file")

# One letter before the colon is a Windows drive.
_URI = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]+)://(?P<host>[^/?]*)(?P<path>[^?]*)(?:\?(?P<query>.*))?", re.S)
_PASSWORD = re.compile(r"(?<=://)[^/:@]*:[^@?]*@")
_REMEDIES = {
    r"ACCESS_DENIED|PERMISSION_DENIED|UNAUTHENTICATED|INVALID_ACCESS_KEY|SIGNATURE|status 40[13]": (
        "Check the credentials, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what they allow."
    ),
    r"NO_SUCH_BUCKET|[Bb]ucket .*not (found|exist)": "Check the bucket's name, or create the bucket.",
    r"NETWORK_CONNECTION|UNAVAILABLE|curlCode": "Check the connection and the server's address.",
}


def is_uri(source: object) -> bool:
    """Whether `source` is text that starts with a scheme. A `Path` never is: it has lost a slash."""
    return isinstance(source, str) and _URI.fullmatch(source.strip()) is not None


def local_path(uri: str) -> Path | None:
    """The path that a `file://` URI names. None for any other."""
    parts = _parts(uri)
    if parts["scheme"].lower() != "file":
        return None
    if parts["host"] not in ("", "localhost"):
        raise BadInput(f"{uri}: a file URI has three slashes and a whole path, as in file:///data/towels.")
    return Path(url2pathname(parts["path"]))


def joined(uri: str, relative: str) -> str:
    """The URI of something inside `uri`, with the same options."""
    base, mark, query = uri.strip().partition("?")
    return f"{base.rstrip('/')}/{quote(relative)}{mark}{query}"


def open_uri(uri: str) -> tuple[Any, str]:
    """A `pyarrow.fs.FileSystem`, and the path on it with no slash at its end.

    An S3-compatible server is named by `?endpoint_override=http://HOST:PORT` or by `AWS_ENDPOINT_URL`.
    The process then stops asking EC2's instance metadata service for a region or credentials.
    """
    from pyarrow import ArrowException, fs

    parts = _parts(uri)
    scheme, options = parts["scheme"].lower(), dict(parse_qsl(parts["query"] or ""))
    if path := local_path(uri):
        return fs.LocalFileSystem(), path.as_posix()
    if scheme not in SCHEMES and not scheme.startswith("fsspec+"):
        raise BadInput(f"{uri}: {unknown_name('scheme', scheme, SCHEMES)}")
    host = parts["host"]
    if scheme in ("s3", "gs", "gcs") and not host:
        raise BadInput(f"{uri}: it names no bucket. Write it as {scheme}://BUCKET/FOLDER.")
    if scheme == "s3":
        options = _s3_options(options)
    elif scheme in ("gs", "gcs"):
        options.setdefault("retry_limit_seconds", "30")  # The default is a quarter of an hour.
        if "endpoint_override" in options and not os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            host = "anonymous@" + host.rpartition("@")[2]  # Or Google's SDK asks its metadata service.
    query = f"?{urlencode(options, quote_via=quote)}" if options else ""
    try:
        filesystem, inside = fs.FileSystem.from_uri(
            f"{scheme}://{host}{quote(unquote(parts['path']))}{query}"
        )
    except (OSError, ArrowException, ImportError, ValueError) as error:
        raise storage_error(uri, error) from error
    return filesystem, inside.rstrip("/")


def storage_error(uri: str, error: Exception) -> BadInput:
    """What to tell the user about something that a filesystem raised."""
    cause = str(error).strip().partition("\n")[0].rstrip(". ")
    remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, cause)), "Check the URI.")
    return BadInput(f"{uri}: this cannot be reached ({cause}). {remedy}")


def _parts(uri: str) -> re.Match[str]:
    if _PASSWORD.search(uri):
        raise BadInput(
            f"{_PASSWORD.sub('...@', uri)}: a secret in a URI would be copied into recipes and reports. "
            "Put it in the environment, as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for S3."
        )
    if not (parts := _URI.fullmatch(uri.strip())):
        raise BadInput(f"{uri}: this is not a URI. Write it like s3://BUCKET/FOLDER.")
    return parts


def _s3_options(given: dict[str, str]) -> dict[str, str]:
    setting = os.environ.get
    endpoint = given.get("endpoint_override") or setting("AWS_ENDPOINT_URL_S3") or setting("AWS_ENDPOINT_URL")
    # Without a region, pyarrow asks Amazon where the bucket is.
    region = setting("AWS_REGION") or setting("AWS_DEFAULT_REGION") or "us-east-1"
    if not endpoint:
        return given
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # The SDK has no other switch.
    scheme, _, address = endpoint.rstrip("/").rpartition("://")
    return {"region": region, "scheme": scheme or "https"} | given | {"endpoint_override": address}
