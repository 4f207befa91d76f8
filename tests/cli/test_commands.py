"""What each command computes and writes."""

import csv
import io
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libraries import require

from spanning_tree import SparseTrees
from spanning_tree.cli import output, results

CLEAN = "source,target,weight\n007,NA,1.5\nNA,Zoë,3\nZoë,007,1.5\n"
MARGINALS = "source,target,probability\n007,NA,0.6\nNA,Zoë,0.8\nZoë,007,0.6\n"
ROADS = "source,target,km\n1,2,2\n2,3,3\n1,3,4\n3,4,5\n2,4,7\n"


def column(rows, title):
    return [row[title] for row in rows]


def test_summary(run):
    summary = run.json(CLEAN, "summary")
    assert [summary[title] for title in ("nodes", "edges", "trees", "components")] == [3, 3, 3, 1]
    assert summary["log_partition"] == pytest.approx(math.log(11.25))
    assert summary["best_log_probability"] == pytest.approx(math.log(0.4))


def test_a_count_too_large_to_be_exact_is_left_empty(run):
    complete = "".join(f"{u} {v}\n" for v in range(14) for u in range(v))
    assert run(complete, "summary").split()[1].startswith("14,91,,")
    assert run.json(complete, "summary")["trees"] is None


def test_weights_beyond_the_range_of_floats(run):
    content = "source,target,weight\na,b,0\na,b,1e-400\nb,c,1e999"
    assert column(run.json(content, "best"), "weight") == ["1E-400", "1E+999"]
    assert run.json(content, "summary")["log_partition"] == pytest.approx(599 * math.log(10))


def test_costs_give_the_minimum_tree(run):
    assert run(ROADS, "best --cost km") == "source,target,cost,edge\n1,2,2,1\n2,3,3,2\n3,4,5,4\n"
    assert run.json(ROADS, "summary --cost km")["best_score"] == -10


def test_trees_are_ranked_until_they_run_out(run):
    rows = run.json(ROADS, "best --cost km -k 20")
    assert column(rows, "rank") == [rank for rank in range(1, 9) for _ in range(3)]
    assert column(rows, "tree_score")[::3] == [-10, -11, -12, -12, -13, -14, -14, -16]
    assert column(rows, "edge")[:6] == [1, 2, 4, 1, 3, 4]


def test_log_marginals(run):
    logs = column(run.json(CLEAN + "NA,NA,1", "marginals --log"), "log_probability")
    assert logs[:3] == pytest.approx([math.log(0.6), math.log(0.8), math.log(0.6)])
    assert logs[3] is None
    assert run(CLEAN + "NA,NA,1", "marginals --log").endswith("NA,NA,-inf\n")


@pytest.mark.parametrize("edges_per_step", [500, 10**6])
def test_estimates_come_with_standard_errors(run, monkeypatch, edges_per_step):
    monkeypatch.setattr(results, "_EDGES_PER_STEP", edges_per_step)
    rows = run.json(CLEAN, "marginals --samples 2001 --seed 0")
    trees = SparseTrees([[0, 1], [1, 2], [2, 0]], np.log([1.5, 3, 1.5]), directed=False)
    _, errors = trees.estimate_marginals(2001, rng=1)
    assert column(rows, "probability") == pytest.approx([0.6, 0.8, 0.6], abs=0.05)
    assert column(rows, "standard_error") == pytest.approx(errors, rel=0.15)


def test_samples_follow_the_seed(run):
    first = run(CLEAN, "sample -n 500 --seed 1")
    assert first == run(CLEAN, "sample -n 500 --seed 1")
    assert first.count("NA,Zoë") == pytest.approx(400, abs=45)


def test_a_disconnected_graph_is_a_forest(run):
    content = CLEAN + "x,y,2\n"
    summary = run.json(content, "summary")
    assert "2 components" in run.notes
    assert (summary["components"], summary["trees"]) == (2, 3)
    assert summary["log_partition"] == pytest.approx(math.log(22.5))
    assert run(content) == MARGINALS + "x,y,1\n"
    assert column(run.json(content, "sample -n 2"), "sample") == [1, 1, 1, 2, 2, 2]


def test_directed_trees_and_their_roots(run):
    assert column(run.json(CLEAN, "best --directed --root Zoë"), "edge") == [1, 3]
    assert "no node named '7'" in run.error(CLEAN, "best --directed --root 7")
    forest = CLEAN + "x,y,2\ny,x,1\n"
    assert column(run.json(forest, "best --directed --root y --root Zoë"), "edge") == [1, 3, 5]
    assert "0 nodes in the component of 'x'" in run.error(forest, "best --directed --root NA")


@pytest.mark.parametrize("command", ["summary", "marginals", "best", "best -k 2", "sample"])
def test_a_graph_with_no_tree_names_the_nodes_at_fault(run, command):
    assert "'far'" in run.error(CLEAN + "far,NA,1\n", f"{command} --directed --root NA")


def test_formulas_stay_text(run):
    content = "source,target\n=1+1,@x\n@x,-5\n-5,-2+3\n"
    assert run(content).split()[1:] == ["'=1+1,'@x,1", "'@x,-5,1", "-5,'-2+3,1"]
    assert run.json(content, "marginals")[0]["source"] == "=1+1"


def test_awkward_names_are_written_back(run):
    content, names = 'source,target\n"a, ""b"" %s","c\nd\\"\n', ['a, "b" %s', "c\nd\\"]
    assert list(csv.reader(io.StringIO(run(content))))[1][:2] == names
    assert run.edges(content) == ">".join(names)


def test_rows_written_in_steps_are_the_same(run, monkeypatch):
    content = "source,target,weight\n" + "".join(f"n{i},hub,1e-{i}00\n" for i in range(7))
    at_once = run(content, "best"), run(content, "best --json")
    monkeypatch.setattr(output, "_ROWS_PER_STEP", 2)
    assert (run(content, "best"), run(content, "best --json")) == at_once


def test_a_terminal_shows_progress(run, monkeypatch):
    require("rich")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(results, "_EDGES_PER_STEP", 10)
    assert run(CLEAN, "sample -n 50").count("\n") == 101
    assert "Sampling" in run.notes


def test_plot(run, tmp_path, monkeypatch):
    require("matplotlib")
    monkeypatch.chdir(tmp_path)
    assert run(CLEAN + "x,y,1", "marginals --plot graph.png") == MARGINALS + "x,y,1\n"
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
    assert "not supported" in run.error(CLEAN, "best --plot graph.xyz")


def test_the_installed_command_reads_standard_input():
    command = [Path(sys.executable).with_name("spanning-tree"), "marginals", "--undirected"]
    done = subprocess.run(command, input=CLEAN.encode(), capture_output=True)
    assert (done.stdout, done.stderr) == (MARGINALS.encode(), b"")
    failed = subprocess.run(command, input=b"a,b", capture_output=True)
    assert (failed.returncode, failed.stdout, failed.stderr.count(b"\n")) == (1, b"", 1)
