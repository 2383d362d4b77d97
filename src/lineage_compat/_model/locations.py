"""Files and object-store locations as datasets."""

from __future__ import annotations

import re

from lineage_compat._model import sources
from lineage_compat._model.lineage import Dataset, DatasetKind

FOLDED_SOURCES = (
    *(sources.OPERATOR, sources.OPERATOR_METHODS),
    *(sources.HOOKS, sources.CHILDREN, sources.BEFORE_PAUSING),
)
"""The sources whose files may become their folder. People chose the names that the others give."""

_SCHEME_ALIASES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfs": "abfss", "wasb": "wasbs"}
# Azure writes the container where other schemes write a user.
_CONTAINER_BEFORE_HOST = {"abfss", "wasbs"}
# OpenLineage names an object by its key, and a file by its absolute path.
_OBJECT_STORES = {"s3", "gs", "abfss", "wasbs", "azure", "oss", "r2"}
# A key or a file name may hold "?" as a wildcard; only these schemes have a query string.
_NO_QUERY_STRING = {"file", "hdfs", "dbfs"}
_FILE_SYSTEMS = {*_OBJECT_STORES, *_NO_QUERY_STRING, "adl", "ftp", "ftps", "sftp", "smb", "webhdfs"}
# OpenLineage calls each of these a remote file system, and the providers add the port.
_FILE_SERVER_PORTS = {"ftp": 21, "ftps": 21, "sftp": 22}
_WILDCARD = re.compile(r"[*?]|\[[^\]]*-[^\]]*\]|\{[^}]*(,|\.\.)[^}]*\}")
_PARTITION = re.compile(r"[A-Za-z_]\w*=[^=]*")
_AZURE_HOST = re.compile(r"(?P<account>\w+)(?:\.(?:blob|dfs)\.(?P<cloud>core\.[a-z.]+))?")


def location_kind(scheme: str) -> DatasetKind | None:
    """What a scheme's URLs name. A web address, for one, could be anything."""
    scheme = scheme.lower()
    if _SCHEME_ALIASES.get(scheme, scheme) in _FILE_SYSTEMS:
        return DatasetKind.file
    return DatasetKind.topic if scheme == "kafka" else None


def location_dataset(location: str) -> Dataset:
    """Name a URL or a local path. User info and query strings, which carry secrets, are dropped."""
    scheme, separator, rest = location.strip().partition("://")
    if not separator:
        path = location.strip().removeprefix("file:")
        return Dataset("file", _trimmed(path), kind=DatasetKind.file)
    scheme = _SCHEME_ALIASES.get(scheme.lower(), scheme.lower())
    if scheme not in _NO_QUERY_STRING:
        path, _, query = rest.partition("?")
        rest = path if "=" in query else rest
        if re.match(r"[^/:@]*(:\d+)?;", rest):
            rest = without_options(rest)
    if ":" in rest.partition("/")[0] and "@" in rest and not _has_port(rest):
        # An AWS secret key can hold a slash, which would otherwise end the authority early.
        rest = rest.partition("@")[2]
    authority, _, path = rest.partition("/")
    if scheme not in _CONTAINER_BEFORE_HOST:
        authority = authority.rpartition("@")[2]
    if scheme == "file" and authority in ("", "localhost"):
        return Dataset("file", _trimmed("/" + path), kind=DatasetKind.file)
    if scheme in _FILE_SERVER_PORTS and authority:
        port = "" if _has_port(authority) else f":{_FILE_SERVER_PORTS[scheme]}"
        scheme, authority = "file", authority.lower().rstrip(":") + port
    elif scheme == "smb":
        authority = authority.lower().removesuffix(":445")
    if blob := _azure_blob(scheme, authority, path):
        return blob
    name = path.strip("/") if scheme in (*_OBJECT_STORES, "kafka") else "/" + path
    return Dataset(f"{scheme}://{authority}", _trimmed(name), kind=location_kind(scheme))


def _azure_blob(scheme: str, authority: str, path: str) -> Dataset | None:
    """Blob Storage and Data Lake Storage Gen2 are two ways to the same objects."""
    if scheme == "azure" and "." in authority:
        # Snowflake's form.
        container, _, path = path.partition("/")
    elif scheme in _CONTAINER_BEFORE_HOST:
        container, _, authority = authority.rpartition("@")
    else:
        return None
    host = _AZURE_HOST.fullmatch(authority.lower())
    if host is None or not container:
        return None
    namespace = f"abfss://{container}@{host['account']}.dfs.{host['cloud'] or 'core.windows.net'}"
    return Dataset(namespace, _trimmed(path.strip("/")), kind=DatasetKind.file)


def parents_of(name: str) -> list[str]:
    """The nearest first. The last is `/`."""
    parents = []
    while name != "/":
        name = name.rpartition("/")[0] or "/"
        parents.append(name)
    return parents


def path_and_parents(path: str) -> list[str]:
    """The nearest first, without `/`."""
    return [path, *parents_of(path)[:-1]]


def has_wildcard(name: str) -> bool:
    return _WILDCARD.search(name) is not None


def folder_above_pattern(name: str) -> str:
    """The folder above a name's first wildcard or partition. A name with neither stays."""
    parts = name.split("/")
    for number, part in enumerate(parts):
        is_folder = number < len(parts) - 1 or "." not in part.partition("=")[2]
        if has_wildcard(part) or (is_folder and _PARTITION.fullmatch(part)):
            return "/".join(parts[:number]) or "/"
    return name


def partition_of(name: str) -> str:
    """The partition that a file is in, such as `day=2026-01-05`. Empty if it is in none."""
    *folders, last = name.split("/")
    if "." not in last.partition("=")[2]:
        folders.append(last)
    keys = [part for part in folders if _PARTITION.fullmatch(part)]
    return "" if any(map(has_wildcard, keys)) else "/".join(keys)


def without_options(address: str) -> str:
    """Cut an address before its first `?key=` or `;key=`, or a password among other options."""
    return re.split(r"(?i)[?;][\w .-]+=|[/:,](?:password|pwd)=", address, maxsplit=1)[0]


def _has_port(rest: str) -> bool:
    return rest.partition("/")[0].rpartition(":")[2].isdigit()


def _trimmed(path: str) -> str:
    return path.rstrip("/") or "/"
