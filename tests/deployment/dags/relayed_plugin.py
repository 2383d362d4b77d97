"""A plugin that a scheduler may run for its tasks."""

import os

from lineage_compat import hookimpl


def _note(file_name, fact):
    with open(f"{os.environ['AIRFLOW_HOME']}/{file_name}", "a") as file:
        print(fact, file=file)


class Relayed:
    @hookimpl
    def setup(self, context):
        _note("relayed_set_ups", os.getpid())

    @hookimpl
    def allows_relay(self):
        return True

    @hookimpl
    def on_task_event(self, event):
        _note("relayed_events", f"{event.id} {os.getpid()}")
