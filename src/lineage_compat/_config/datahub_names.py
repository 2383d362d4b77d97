"""What DataHub calls a dataset, worked out without its client.

The `datahub` plugin sends these URNs. Extraction compares them with those that a task declares.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from lineage_compat._config import parsing
from lineage_compat._config.sections import OptionSection, option
from lineage_compat._model.lineage import Dataset

DEFAULT_ENV = "PROD"
# Athena's catalog and Oracle's service are no part of a name there.
TWO_PART_NAMES = {"athena", "oracle"}
LOWER_CASE_NAMES = {
    *("athena", "databricks", "hive", "mssql", "mysql", "oracle", "presto"),
    *("redshift", "snowflake", "sqlite", "teradata", "trino", "vertica"),
}
# DataHub names a file by its bucket or host and its path. Of a table it keeps only the name.
_FILE_PLATFORMS = {"abs", "dbfs", "file", "gcs", "hdfs", "s3"}
_SERVERS = {"bigquery", "clickhouse", "db2", "kafka", "postgres"}
_PLATFORMS = {"abfss": "abs", "awsathena": "athena", "gs": "gcs", "wasbs": "abs"}
_BIGQUERY_DECORATOR = re.compile(r"\$.*|@-?\d+(-(-?\d+)?)?$")
_BIGQUERY_SHARD = re.compile(r"(?<!\d)\d{4}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$|(_\d*)?\*$")
_DATASET_URN = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,()]+),(.+),([^,()]+)\)")
_PLATFORM_PREFIX = "urn:li:dataPlatform:"
_DETAILS = {
    "platform": str,
    "platform_instance": str,
    "env": str,
    "convert_urns_to_lowercase": bool,
}


class DatasetKey(NamedTuple):
    """The parts of a dataset's URN, as they are written in it."""

    platform: str
    name: str
    env: str

    @property
    def urn(self) -> str:
        return f"urn:li:dataset:({_PLATFORM_PREFIX}{self.platform},{self.name},{self.env})"


def make_key(platform: str, name: str, env: str, instance: str | None = None) -> DatasetKey:
    """As DataHub's client builds one, which also obeys this variable."""
    if os.environ.get("DATAHUB_DATASET_URN_TO_LOWER") == "true":
        name = name.lower()
    if instance:
        name = f"{instance}.{name}"
    name = re.sub("[,()␟]", lambda reserved: quote(reserved[0]), name)
    return DatasetKey(platform.removeprefix(_PLATFORM_PREFIX), name, env.upper())


def digest_of(name: str) -> str:
    """Stands for a name that may not be told, or that is too long for a URN."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]


def parse_key(urn: str) -> DatasetKey:
    found = _DATASET_URN.fullmatch(urn.strip())
    if found is None:
        raise ValueError("its URN is not urn:li:dataset:(urn:li:dataPlatform:PLATFORM,NAME,ENV)")
    return DatasetKey(found[1], found[2], found[3].strip().upper())


def _connection_map(text: str) -> dict[str, dict[str, Any]]:
    entries = {}
    for key, typed in parsing.json_object(text).items():
        if not isinstance(typed, dict):
            raise ValueError(f'for {key!r} write an object, such as {{"platform_instance": "eu"}}')
        # DataHub's LookML source has this other word for it.
        details = {"env" if name == "platform_env" else name: typed[name] for name in typed}
        details = {name: value for name, value in details.items() if value not in (None, "")}
        for name, value in details.items():
            if name not in _DETAILS:
                raise ValueError(f"in place of {name!r} write one of {', '.join(_DETAILS)}")
            if not isinstance(value, _DETAILS[name]):
                kind = "true or false" if _DETAILS[name] is bool else "a string"
                raise ValueError(f"write the {name} of {key!r} as {kind}")
            if isinstance(value, str):
                details[name] = value.strip()
        entries[key.strip().rstrip("/").lower()] = details
    return entries


def _instance_map(text: str) -> dict[str, str]:
    typed = parsing.json_object(text)
    if not all(isinstance(instance, str) for instance in typed.values()):
        raise ValueError('write each instance as a string, as in {"snowflake": "acme"}')
    return {platform.strip().lower(): instance.strip() for platform, instance in typed.items()}


class DataHubNames(OptionSection, section="datahub", shared=True):
    cluster: str = option(
        "The flows' cluster. It is also the datasets' default environment, such as `prod`.",
        default="prod",
    )
    connection_to_platform_map: dict[str, Any] = option(
        "JSON with the `platform_instance` and `env` of each connection.",
        default={},
        parse=_connection_map,
    )
    platform_instance_map: dict[str, Any] = option(
        "JSON with the default instance of each platform.",
        default={},
        parse=_instance_map,
    )
    enable_legacy_sharded_table_support: bool = option(
        "Name BigQuery's daily shards `events`, not `events_yyyymmdd`.", default=False
    )


def key_of(dataset: Dataset, names: DataHubNames) -> DatasetKey:
    """The name that DataHub's SQL parser gives it, in the place that the settings give it."""
    details = _details(dataset, names.connection_to_platform_map)
    ours = platform_of(dataset)
    name = _name(dataset, names)
    if details.get("convert_urns_to_lowercase", ours in LOWER_CASE_NAMES):
        name = name.lower()
    platform = details.get("platform", ours)
    instance = details.get("platform_instance") or names.platform_instance_map.get(platform.lower())
    return make_key(platform, name, details.get("env", names.cluster), instance)


def platform_of(dataset: Dataset) -> str:
    return _PLATFORMS.get(dataset.platform, dataset.platform) or "external"


def _details(dataset: Dataset, by_connection: Mapping[str, Any]) -> Mapping[str, Any]:
    if by_connection:
        without_port = re.sub(r":\d+$", "", dataset.namespace)
        for key in (dataset.conn_id, dataset.namespace, without_port):
            if key and key.lower() in by_connection:
                details: Mapping[str, Any] = by_connection[key.lower()]
                return details
    return {}


def _name(dataset: Dataset, names: DataHubNames) -> str:
    platform, name = platform_of(dataset), dataset.name
    place = dataset.namespace.partition("://")[2]
    if platform == "bigquery":
        suffix = "" if names.enable_legacy_sharded_table_support else "_yyyymmdd"
        return _bigquery_name(name, suffix)
    if platform in TWO_PART_NAMES:
        name = ".".join(name.split(".")[-2:])
    if platform in LOWER_CASE_NAMES:
        return name
    # An asset's URI of any other scheme has a path for its name.
    if place and platform not in _SERVERS and (platform in _FILE_PLATFORMS or name.startswith("/")):
        return f"{place}/{name.lstrip('/')}".strip("/")
    return name if platform == "file" else name.strip("/") or name


def _bigquery_name(name: str, suffix: str) -> str:
    """All the daily shards of a table, and a wildcard over them, are one dataset."""
    owner, _, table = name.rpartition(".")
    if "." not in owner:
        return name
    table = _BIGQUERY_DECORATOR.sub("", table)
    stem, is_shard = _BIGQUERY_SHARD.subn("", table)
    if is_shard:
        table = (stem.rstrip("_") or owner.rpartition(".")[2]) + suffix
    return f"{owner}.{table}"
