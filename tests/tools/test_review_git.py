"""Which files each side of a `review` has."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from review_support import (  # noqa: F401
    DAGS,
    TOTALS,
    WITHOUT_TAX,
    breaks,
    changes,
    commit,
    git,
    put,
    repository,
    review,
    scan,
    write,
)

from lineage_compat._cli.review import scanning

BROKEN = [("missing_column", "report")]


def watch(monkeypatch, look):
    """What `look` finds on each side."""
    seen = []

    def noting(request):
        seen.append(look(request))
        return scan(request)

    monkeypatch.setattr(scanning, "scan_with_progress", noting)
    return seen


def test_the_checkout_the_index_and_the_stash_are_left_alone(cli):
    git("config", "core.splitIndex", "true")
    write("ops.costs", "SELECT 1")
    git("stash")
    write("sales.totals", WITHOUT_TAX)
    git("add", "--all")
    write("sales.totals", TOTALS)
    write("new.untracked", "SELECT absent FROM totals")
    put(".git/hooks/post-index-change", "#!/bin/sh\ntouch hooked\n")
    os.chmod(".git/hooks/post-index-change", 0o700)

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    assert breaks(review(cli, "--staged")) == BROKEN
    assert breaks(review(cli)) == [("missing_column", "untracked")]
    assert breaks(review(cli, "--head", "HEAD")) == []
    assert files() == before


def test_a_hook_is_given_an_index_of_its_own(cli, monkeypatch):
    shutil.copy(".git/index", ".git/other")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/other")
    write("sales.totals", WITHOUT_TAX)
    git("add", "--all")
    assert breaks(review(cli, "--staged")) == BROKEN


def test_what_the_base_has_gained_since_is_no_part_of_the_change(cli):
    git("checkout", "-b", "change")
    (DAGS / "legal.filing.sql").unlink()
    commit()
    git("checkout", "base")
    write("ops.more", "SELECT id FROM totals")
    commit()
    answer = review(cli, "--base", "base", "--head", "change")
    assert changes(answer) == ["filing is removed"]
    assert answer.json["not_seen"]["newer_base"] == "base"


def test_a_folder_that_is_moved_and_is_named_from_within(cli, monkeypatch):
    put(DAGS / "sales.py", "x = 1")
    commit()
    git("mv", DAGS, "my [dags]")
    put("my [dags]/sales.totals.sql", WITHOUT_TAX)
    monkeypatch.chdir("my [dags]")
    answer = cli("review", ".", "--json")
    assert (breaks(answer), len(changes(answer))) == (BROKEN, 1)
    assert answer.json["breaks"][0]["file"] == "my [dags]/finance.py"


def test_a_first_folder_and_a_first_commit(cli):
    put("other/a.b.sql", "SELECT 1")
    assert changes(cli("review", "other", "--json")) == ["b is new"]
    git("init", "other")
    answer = cli("review", "other", "--json")
    assert (answer.status, changes(answer)) == (0, ["b is new"])


def test_a_sparse_checkout_has_deleted_nothing(cli):
    git("update-index", "--skip-worktree", DAGS / "sales.totals.sql")
    (DAGS / "sales.totals.sql").unlink()
    assert changes(review(cli)) == []


def test_a_submodule(cli, tmp_path_factory):
    inner = tmp_path_factory.mktemp("inner")
    shutil.move(DAGS / "sales.totals.sql", inner)
    for words in (["init"], ["add", "."], ["commit", "--message", "first"]):
        git("-C", inner, *words)
    git("submodule", "add", inner, DAGS / "shared")
    commit()
    put(DAGS / "shared/sales.totals.sql", WITHOUT_TAX)
    assert breaks(review(cli)) == BROKEN
    git("submodule", "deinit", "--force", "--all")
    answer = review(cli)
    assert (changes(answer), answer.json["not_seen"]["submodules"]) == ([], ["etl/dags/shared"])


@pytest.mark.parametrize("is_absolute", [False, True])
def test_links_within_the_repository_and_out_of_it(cli, tmp_path_factory, is_absolute):
    outside = tmp_path_factory.mktemp("outside") / "report.sql"
    for name, place in (
        ("sales.totals", Path("totals.sql").resolve()),
        ("finance.report", outside),
    ):
        link = DAGS / f"{name}.sql"
        shutil.move(link, place)
        link.symlink_to(place if is_absolute else os.path.relpath(place, DAGS))
    commit()
    put("totals.sql", WITHOUT_TAX)
    answer = review(cli)
    assert (breaks(answer), len(changes(answer))) == (BROKEN, 1)
    assert answer.json["not_seen"]["changed_files"] == []


def test_ignored_files(cli, monkeypatch):
    put(".gitignore", "target\ngenerated\n__pycache__\n")
    put("etl/dbt/dbt_project.yml", "name: shop")
    commit()
    for name in ("dbt/target/manifest.json", "dags/generated/a.py", "dags/__pycache__/a.pyc"):
        put(f"etl/{name}", "{}")
    seen = watch(monkeypatch, lambda r: (r.dags.parent / "dbt/target/manifest.json").exists())
    assert review(cli).json["not_seen"]["ignored_files"] == ["etl/dags/generated/a.py"]
    assert seen == [True, True]


def test_each_side_has_its_own_definitions_and_helpers(cli, monkeypatch):
    def look(request):
        folders = os.environ["PYTHONPATH"].split(os.pathsep)
        helpers = (Path(folder, "version.sql").read_text() for folder in folders)
        return [request.definitions[0].text, *helpers]

    seen = watch(monkeypatch, look)
    monkeypatch.setenv("PYTHONPATH", "etl")
    monkeypatch.setattr(sys, "path", [*sys.path, os.path.abspath("editable")])
    for text in ("-- old", "-- new"):
        git("add", "--all")
        git("commit", "--allow-empty", "--message", "change")
        put("etl/version.sql", text)
        put("editable/version.sql", text)
    assert review(cli, "--definitions", "pg=etl/version.sql").status == 0
    assert seen == [["-- old"] * 3, ["-- new"] * 3]
    assert os.environ["PYTHONPATH"] == "etl"


def test_errors_name_their_cause(cli, tmp_path):
    def error(*words):
        answer = cli("review", *words)
        assert answer.status == 2
        return answer.err

    assert "no revision absent. Check its name" in error(DAGS, "--base", "absent")
    assert "no revision --all" in error(DAGS, "--base=--all")
    git("mv", DAGS, "dags")
    assert "the working tree has no folder etl/dags" in error(DAGS)
    commit()
    git("clone", "--depth", "1", tmp_path.as_uri(), "shallow")
    assert "shallow" in error("shallow/dags", "--base", "HEAD~1")
