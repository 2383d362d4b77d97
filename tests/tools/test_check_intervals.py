"""Which templates span the data interval."""

import pytest

from lineage_compat._model.intervals import spans_from_the_logical_date


@pytest.mark.parametrize(
    ("sql", "schedule", "spans"),
    [
        ("d >= '{{ ds }}' AND d < '{{ data_interval_end }}'", "0 0 * * *", True),
        ("d >= DATE('{{ds}}') AND d < DATE '{{ data_interval_end | ds }}'", "0 6 * * *", True),
        ("t > '{{ logical_date }}'::timestamp AND t < '{{ data_interval_end }}'", "1:00:00", True),
        ("t >= '{{ ds }}' AND t < '{{ data_interval_end }}'", "0 * * * *", False),
        ("d >= '{{ ds }}'::date - 7 AND d < '{{ data_interval_end }}'", "0 0 * * *", False),
        (
            "d >= '{{ macros.ds_add(ds, -7) }}' AND d < '{{ data_interval_end }}'",
            "0 0 * * *",
            False,
        ),
        ("SELECT '{{ ds }}' FROM t WHERE d < '{{ data_interval_end }}'", "0 0 * * *", False),
        ("d >= '{{ ds }}' AND d <= '{{ data_interval_end | ds }}'", "0 0 * * *", False),
    ],
)
def test_a_span_from_the_logical_date(sql, schedule, spans):
    assert spans_from_the_logical_date([sql], schedule) is spans
