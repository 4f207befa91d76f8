"""One graph in the forms that people publish: a square with a diagonal, which has 8 trees."""

import bz2
import gzip
import lzma
import math
import re

import numpy as np
import pytest
from libraries import require

from spanning_tree.cli.reading import markup, source, splitting

networkx = require("networkx")
require("scipy")

EDGES = [(1, 2, 2), (2, 3, 3), (1, 3, 4), (3, 4, 5), (2, 4, 7)]
MIRRORED = [*EDGES, *((v, u, w) for u, v, w in EDGES)]
PLAIN, WEIGHTED = 8, 522  # Z.


def rows(template, edges=EDGES):
    return "".join(template.format(*edge) + "\n" for edge in edges)


def matrix(kind, size, body):
    return f"%%MatrixMarket matrix {kind}\n% A comment\n{size}\n{body}"


def graphml(edges, keys="", nodes=range(1, 5), default="undirected"):
    listed = rows(
        '<node id="{0}"><data key="name">Stop {0}</data></node>', [[node] for node in nodes]
    )
    return (
        f'<?xml version="1.0"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}'
        f'<graph edgedefault="{default}">{listed}{edges}</graph></graphml>'
    )


def gexf(edges):
    nodes = rows('<node id="{0}" label="Stop {0}"/>', [[node] for node in range(1, 5)])
    return (
        '<gexf xmlns="http://www.gexf.net/1.3" version="1.3"><graph defaultedgetype="undirected">'
        f"<nodes>{nodes}</nodes><edges>{edges}</edges></graph></gexf>"
    )


CLEAN = "source,target,weight\n" + rows("{},{},{}")
KEY = '<key id="w" for="edge" attr.name="weight" attr.type="double"><default>7</default></key>'
GRAPHML_EDGE = '<edge id="e" source="{}" target="{}"><data key="w">{}</data></edge>'
WEIGHTED_FORMS = {
    "spaces.txt": "source target weight\n" + rows("{} {} {}"),
    "out.square": "% sym posweighted\n% 5 4 4\n" + rows("{} {}\t{} 1234567890 "),
    "networkx.txt": rows("{} {} {{'weight': {}}}"),
    "networkx.csv": rows("{},{},{{'name': 'a, b', 'weight': np.float64({}.0), 'km': 1}}"),
    "roads.gr": "c Roads\np sp 4 10\nc Arcs\n" + rows("a {} {} {}", MIRRORED),
    "general.mtx": matrix("coordinate real general", "4 4 10", rows("{} {} {}.0e0", MIRRORED)),
    "square.graphml": graphml(rows(GRAPHML_EDGE, EDGES[:4]) + '<edge source="2" target="4"/>', KEY),
    "square.gexf": gexf(rows('<edge source="{}" target="{}" weight="{}"/>')),
}
PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".XZ": lzma.compress}


@pytest.mark.parametrize("name", WEIGHTED_FORMS)
def test_each_form_gives_what_a_clean_csv_gives(run, name):
    content = WEIGHTED_FORMS[name]
    for command in ("summary", "marginals", "best", "best --cost weight"):
        assert run(content, command, name) == run(CLEAN, command)
    expected = run(CLEAN)
    assert run(content.replace("\n", "\r\n").encode("utf-8-sig"), name=name) == expected
    assert run(content, name="no_ending") == expected
    for ending, pack in PACKERS.items():
        assert run(pack(content.encode()), name=name + ending) == expected


OTHER_FORMS = {
    "clean.csv": (CLEAN, "", WEIGHTED),
    "bare.txt": (rows("{} {}"), "", PLAIN),
    "bare.tsv": (rows("{}\t{}\t{}"), "--weight 3", WEIGHTED),
    "snap.txt": ("# Undirected graph\r\n# FromNodeId\tToNodeId\r\n" + rows("{}\t{}\r"), "", PLAIN),
    "snap.txt.gz": (gzip.compress(("# Nodes: 4\n" + rows("{}\t{}", MIRRORED)).encode()), "", PLAIN),
    "string.tsv": (
        "#node1\tnode2\tcombined_score\n" + rows("P{}\tP{}\t{}", MIRRORED),
        "--weight combined_score",
        WEIGHTED,
    ),
    "links.txt": (
        "protein1 protein2 combined_score\n" + rows("9606.P{} 9606.P{} {}", MIRRORED),
        "--weight 3",
        WEIGHTED,
    ),
    "commented_row.csv": ("source,target\n" + rows("{},{}") + "# removed,1\n", "", PLAIN),
    "geometry.csv": (
        "source,target,wkt\n" + rows('{},{},"LINESTRING(' + "1.5 2.5, " * 20_000 + '0 0)"'),
        "",
        PLAIN,
    ),
    "quotes.tsv": ("source\ttarget\tnote\n" + rows('{}\t{}\t"Big" road'), "", PLAIN),
    "marked.csv": ("\ufeffsource,target\n" + rows("{},{}"), "--encoding utf-8", PLAIN),
    "out.plain": ("% sym unweighted\n" + rows("{} {}"), "", PLAIN),
    "no_attributes.txt": (rows("{} {} {{}}"), "", PLAIN),
    "pace.gr": ("p tw 4 5\n" + rows("{} {}"), "", PLAIN),
    "colouring.col": ("p edge 4 5\n" + rows("e {} {}"), "", PLAIN),
    "pattern.mtx": (matrix("coordinate pattern symmetric", "4 4 5", rows("{1} {0}")), "", PLAIN),
    "dense.mtx": (matrix("array real symmetric", "4 4", "\n".join("0240037050")), "", WEIGHTED),
}


@pytest.mark.parametrize("name", OTHER_FORMS)
def test_published_forms(run, name):
    content, options, z = OTHER_FORMS[name]
    summary = run.json(content, f"summary {options}", name)
    assert (summary["nodes"], summary["edges"], summary["components"]) == (4, 5, 1)
    assert summary["log_partition"] == pytest.approx(math.log(z))


@pytest.mark.parametrize("kind", ["edgelist", "graphml", "gexf"])
def test_what_networkx_writes(run, kind, tmp_path):
    graph, path = networkx.MultiGraph(), tmp_path / "written"
    graph.add_weighted_edges_from([("#a", "Zoë", 1.0), ("#a", "Zoë", 3.0), ("Zoë", "c", 2.0)])
    getattr(networkx, f"write_{kind}")(graph, path)
    marginals = run(path.read_bytes(), name=f"graph.{kind}")
    assert marginals.split()[1:] == ["#a,Zoë,0.25", "#a,Zoë,0.75", "Zoë,c,1"]


def test_gexf_leaves_out_a_weight_of_one(run):
    content = gexf('<edge source="1" target="2"/><edge source="1" target="2" weight="3"/>')
    assert [row["probability"] for row in run.json(content, "marginals")] == pytest.approx(
        [0.25, 0.75]
    )


def test_nodes_can_be_named_by_an_attribute(run):
    edge = '<edge source="4" target="1"/>'
    assert run.edges(gexf(edge), "--names label") == "Stop 4>Stop 1"
    assert run.edges(graphml(edge), "--names name") == "Stop 4>Stop 1"


@pytest.mark.parametrize(
    "content",
    [
        "p sp 4 1\na 1 2 5\n",
        matrix("coordinate pattern general", "4 4 1", "1 2"),
        graphml('<edge source="1" target="2"/>'),
    ],
)
def test_declared_nodes_count_without_edges(run, content):
    summary = run.json(content, "summary")
    assert (summary["nodes"], summary["components"], summary["trees"]) == (4, 3, 1)


def test_the_sides_of_a_bipartite_network_have_their_own_nodes(run):
    assert run.edges("% bip unweighted\n1 1\n1 2\n2 1\n") == "L1>R1 L1>R2 L2>R1"


@pytest.mark.parametrize(
    ("content", "edges"),
    [
        ("% sym unweighted\n1 2\n", "1>2 2>1"),
        ("% asym unweighted\n1 2\n", "1>2"),
        (matrix("coordinate pattern symmetric", "2 2 2", "1 1\n2 1"), "1>1 2>1 1>2"),
        (matrix("coordinate pattern general", "2 2 1", "2 1"), "2>1"),
        (
            graphml('<edge source="1" target="2" directed="true"/><edge source="2" target="3"/>'),
            "1>2 2>3 3>2",
        ),
    ],
)
def test_edges_without_direction_lead_both_ways(run, content, edges):
    assert run.edges(content, "--directed") == edges


def test_mirrored_rows_are_one_edge(run):
    content = "source,target,weight\n" + rows("{},{},{}", [*MIRRORED, (1, 1, 9)])
    assert run(content) == run(CLEAN) + "1,1,0\n"
    assert run(content, "best") == run(CLEAN, "best")
    assert run.json(content, "summary")["edges"] == 6
    assert "5 pairs are read as one edge" in run.notes
    assert run.json(content, "summary --mirrored parallel")["trees"] == 8 * 2**3
    assert run.json(content, "summary --directed")["edges"] == 11


def test_partly_mirrored_rows_need_an_option(run):
    content = "source,target\n" + rows("{},{}", MIRRORED[:7])
    assert re.search("--mirrored merge .* --mirrored parallel", run.error(content))
    assert run.json(content, "summary --mirrored merge")["trees"] == 8
    assert run.json(content, "summary --mirrored parallel")["edges"] == 7


def test_parallel_edges_pair_off_one_to_one(run):
    content = "source,target,weight\na,b,1\na,b,1\nb,a,2\nb,a,1\na,b,2\na,b,4"
    rows = run.json(content, "marginals --mirrored merge")
    np.testing.assert_allclose([row["probability"] for row in rows], np.array([1, 1, 2, 4]) / 8)


FAULTS = {
    "unnamed_values.tsv": (rows("{}\t{}\t{}"), "", "--weight"),
    "first_edge_as_header.tsv": (rows("{}\t{}"), "--source 1 --target 2", "--no-header"),
    "unequal.csv": (
        CLEAN + "2,1,9",
        "--mirrored merge",
        "row 7: it reverses row 2 but has another",
    ),
    "short.gr": ("p sp 4 6\n" + rows("a {} {} {}"), "", "declares 6 edges but has 5"),
    "stranger.gr": ("p sp 3 5\n" + rows("a {} {} {}"), "", "row 5: '4' is not one of the nodes"),
    "bare.gr": (rows("a {} {} {}"), "", "p sp NODES EDGES"),
    "huge.gr": ("p sp 99999999999 1\na 1 2 3", "", "the limit is 20,000,000"),
    "huge.mtx": (matrix("array real general", "99999 99999", "1"), "", "the limit is 100,000,000"),
    "short.mtx": (matrix("coordinate real general", "2 2 9", "1 2 3"), "", "declares 9 edges"),
    "wide.mtx": (matrix("coordinate real general", "2 3 1", "1 3 3"), "", "2 by 3"),
    "fortran.mtx": (matrix("coordinate real general", "2 2 1", "1 2 1D+2"), "", r"'1D\+2'"),
    "bare.mtx": ("4 4 5\n" + rows("{} {}"), "", "banner"),
    "out.dynamic": ("% sym dynamic\n1 2 -1 5", "", "removals"),
    "spaced.edgelist": ("New York Rome {}", "", "row 1: .*delimiter"),
    "code.edgelist": ("a b {'weight': exit()}", "", "not two names and a dictionary"),
    "gap.edgelist": ("a b {'weight': 2}\nb c {}", "", "row 2: weight is empty"),
    "cut.graphml": (graphml("")[:-5], "", "not valid XML"),
    "two.graphml": (graphml("</graph><graph>"), "", "2 graphs"),
    "hyper.graphml": (graphml("<hyperedge/>"), "", "hyperedges"),
    "stranger.gexf": (gexf('<edge source="1" target="9"/>'), "", "edge 1: '9' is not one"),
    "nameless.gexf": (gexf('<edge source="1" target="2"/>'), "--names city", "has no 'city'"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-9], "", "cannot be read"),
    "plain.csv.xz": (CLEAN, "", "cannot be read"),
    "konect.tar.bz2": ("", "", "Unpack it"),
    "roads.xlsx": ("", "", "as CSV"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_one_line(run, name):
    content, options, message = FAULTS[name]
    assert re.search(message, run.error(content, f"summary {options}", name))


def test_limits_apply_to_what_a_file_unpacks_to(run, monkeypatch):
    monkeypatch.setattr(source, "MOST_BYTES", 100_000)
    monkeypatch.setattr(markup, "MOST_XML_BYTES", 10_000)
    monkeypatch.setattr(splitting, "MOST_CELLS", 1_000)
    for ending, pack in PACKERS.items():
        assert "0.1 MB" in run.error(pack(b"1 2\n" * 30_000), name=f"big{ending}")
    assert "limit for XML" in run.error(gzip.compress(b" " * 20_000), name="big.gexf.gz")
    assert "the limit is 1,000" in run.error("1 2\n" * 600)
