"""CPU time to read a million edges, beside pandas, and to write a million rows."""

import argparse
import functools
import gzip
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
from timing import print_header, print_row

from spanning_tree.cli.output import Column, Names, as_csv, as_json
from spanning_tree.cli.progress import Progress
from spanning_tree.cli.reading import Request, read_graph

HEADER = "source,target,weight\n"
SPACED = {"sep": " ", "header": None}
# The file, what it holds, its opening, each row, and how pandas is told to read it.
FORMS = [
    ("numbers.csv", "CSV, numbered nodes", HEADER, "{},{},{}", {}),
    ("names.csv", "CSV, names of 20 characters", HEADER, "9606.ENSP{:011},9606.ENSP{:011},{}", {}),
    ("quoted.csv", "CSV, quoted names", HEADER, '"Stop {}","Stop {}",{}', {}),
    ("commas.csv", "CSV, decimal commas", HEADER.replace(",", ";"), "{};{};{}", {"sep": ";"}),
    ("snap.txt.gz", "SNAP under gzip", "# FromNodeId\tToNodeId\n", "{}\t{}", {"sep": "\t"}),
    (
        "matrix.mtx",
        "Matrix Market",
        "%%MatrixMarket matrix coordinate real general\n{nodes} {nodes} {edges}\n",
        "{} {} {}",
        SPACED | {"skiprows": 2},
    ),
    ("networkx.txt", "networkx's edge list", "", "{} {} {{'weight': {}}}", SPACED),
]


def cpu_seconds(call, rounds=3):
    times = []
    for _ in range(rounds):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return f"{min(times):.2f}"


def numbered_by_pandas(path, options):
    table = pandas.read_csv(path, **options)
    return pandas.factorize(table.iloc[:, :2].to_numpy().ravel())


def time_reading(folder, edges, weights):
    print_header("File", "The command", "`pandas.read_csv`", "and `factorize`")
    for name, meaning, opening, row, options in FORMS:
        text = opening.format(nodes=edges.max(), edges=len(edges))
        text += "".join(map(f"{row}\n".format, *edges.T.tolist(), weights.tolist()))
        if options.get("sep") == ";":
            text, options = text.replace(".", ","), options | {"decimal": ","}
        path = Path(folder, name)
        path.write_bytes(gzip.compress(text.encode(), 6) if path.suffix == ".gz" else text.encode())
        calls = (
            functools.partial(read_graph, str(path), Request()),
            functools.partial(pandas.read_csv, path, **options),
            functools.partial(numbered_by_pandas, path, options),
        )
        print_row(meaning, *map(cpu_seconds, calls))


def time_writing(edges, weights):
    names = list(map(str, range(edges.max() + 1)))
    results = {"source": Names(names, edges[:, 0]), "target": Names(names, edges[:, 1])}
    results["probability"] = Column(1 / weights)
    table = pandas.DataFrame({"source": edges[:, 0], "target": edges[:, 1], "p": 1 / weights})
    print_header("Writing CSV", "Writing JSON", "`DataFrame.to_csv`")
    print_row(
        cpu_seconds(lambda: as_csv(results, Progress())),
        cpu_seconds(lambda: as_json(results, Progress(), False)),
        cpu_seconds(table.to_csv),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=1_000_000)
    count, rng = parser.parse_args().edges, np.random.default_rng(0)
    edges = np.sort(rng.integers(1, count // 2, (count, 2)))
    weights = rng.uniform(1, 100, count).round(4)
    with tempfile.TemporaryDirectory() as folder:
        time_reading(folder, edges, weights)
    print()
    time_writing(edges, weights)
