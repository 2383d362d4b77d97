SELECT '{{ execution_date }}' FROM raw.x
