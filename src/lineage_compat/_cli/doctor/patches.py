"""Which of our patches have something to act on here."""

from __future__ import annotations

import collections
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from lineage_compat._cli.doctor.checks import Check, fault
from lineage_compat._config.context import SetupContext
from lineage_compat._extract.openlineage.parser_patch import parser_patches
from lineage_compat._integrations.registry import registry


def check(context: SetupContext) -> Iterator[Check]:
    registry().load_installed()
    names_by_module = collections.defaultdict(list)
    for patch in [*parser_patches(), *registry().patches]:
        names_by_module[patch.module].append(patch.attribute.partition(".")[0])
    available, absent = {}, {}
    for module, names in names_by_module.items():
        source = _source(module)
        for name in names:
            if re.search(rf"(?m)^(class|def|from \S+ import.*) {name}\b", source):
                available[name] = True
            else:
                absent[name] = True
    yield Check("available", ", ".join(available) or "none")
    if not_installed := [name for name in absent if name not in available]:
        yield Check("not installed", ", ".join(not_installed))
    registry().load_all()
    yield Check("integrations", ", ".join(sorted({found.name for found in registry().loaded})))
    for complaint in registry().unknown_names(context.options.disable_integrations):
        yield fault("disable_integrations", complaint, "Correct the name.")
    for name, reason in registry().failed.items():
        yield fault(name, f"this integration can't be used ({reason})", "Mend or uninstall it.")


def in_brief(check: Check) -> Check:
    """For the text, where some 80 names would bury what there is to mend."""
    if check.name not in ("available", "not installed") or check.text == "none":
        return check
    count = len(check.text.split(", "))
    return Check(check.name, f"{count} of the classes and functions that we watch (see --json)")


def _source(module: str) -> str:
    """Read rather than imported, since importing the cloud providers takes seconds."""
    stems = [Path(folder, *module.split(".")) for folder in sys.path]
    files = (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py"))
    return next((file.read_text("utf-8") for file in files if file.is_file()), "")
