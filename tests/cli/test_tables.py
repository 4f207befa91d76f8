"""Delimited files as people, spreadsheets and other programs save them."""

import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanning_tree.cli.reading import cells
from spanning_tree.cli.reading.splitting import split

BARE = "007,NA,1.5\nNA,Zoë,3\nZoë,007,1.5\n"
CLEAN = "source,target,weight\n" + BARE
MARGINALS = "source,target,probability\n007,NA,0.6\nNA,Zoë,0.8\nZoë,007,0.6\n"
TABS, SPACES = CLEAN.replace(",", "\t"), CLEAN.replace(",", " ")

SAME_AS_CLEAN = {
    "tabs": TABS,
    "bars": CLEAN.replace(",", "|"),
    "spaces": SPACES,
    "aligned": "  " + CLEAN.replace(",", " \t  ").replace("\n", " \n "),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", ", "),
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "quoted decimal comma": CLEAN.replace("1.5", '"1,5"'),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "all quoted between tabs": re.sub(r"[^\t\n]+", r'"\g<0>"', TABS),
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "UTF-16": TABS.encode("utf-16"),
    "letter case": CLEAN.replace("source,target,weight", '"Source","TARGET", Weight '),
    "empty rows": CLEAN.replace("\n", ",\n\n,,,\n"),
    "combining accent": CLEAN.replace("ë", "e\u0308", 1),
    "title": "Roads from source to target, 2026\n\n" + CLEAN,
    "title between spaces": "Roads of 2026\n" + SPACES.replace("source target", "from to"),
    "title over other titles": "Roads,,2026\n,,\ncity,town,weight\n" + BARE,
    "commas in a title": "source;target;weight;a, b, c, d\n007;NA;1,5;x\nNA;Zoë;3;y\nZoë;007;1,5;z",
    "row numbers": ",source,target,weight\n0,007,NA,1.5\n1,NA,Zoë,3\n2,Zoë,007,1.5",
    "row numbers and other titles": ",x,y,weight\n1,007,NA,1.5\n2,NA,Zoë,3\n3,Zoë,007,1.5",
    "other order": "note,weight,target,source\na,15e-1,NA,007\n,3,Zoë,NA\nc,+1.50,007,Zoë",
    "from after to": "id,To,From,weight\n5,NA,007,1.5\n3,Zoë,NA,3\n8,007,Zoë,1.5",
    "id_1": "id_1,id_2,weight\n" + BARE,
    "header again": CLEAN.replace("Zoë,007", "\ufeffsource,target,weight\nZoë,007"),
    "comments": "% it's, \"x\n" + CLEAN.replace("NA,Z", '# was,"this\n#\n%% too\nNA,Z'),
    "commented row": CLEAN + "#007,Zoë,4\n",
    "commented header": "# Roads\n#source,target,weight\n# ----\n" + BARE,
    "quoted commented header": '"#node1","node2","weight"\n' + BARE,
    "header split otherwise": "% from to weight\n" + BARE.replace(",", "\t"),
    "long comments": "# licence\n" * 500 + "# " + SPACES,
    "remarks": SPACES.replace("3\n", "3  # the bridge\n"),
    "stray quotes": 'source\ttarget\tweight\tpipe\n007\tNA\t1.5\t"5\nNA\tZoë\t3\t6"\nZoë\t007\t1.5',
    "cell of two lines": TABS.replace("ht", "ht\tnote").replace("3\n", '3\t"a\n# ""b"""\n'),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_files_as_people_save_them(run, form):
    assert run(SAME_AS_CLEAN[form]) == MARGINALS
    assert run(SAME_AS_CLEAN[form], "best") == run(CLEAN, "best")


@pytest.mark.parametrize(
    ("content", "options", "edges"),
    [
        ("1 2\n3 4\n", "", "1>2 3>4"),
        ("a,b\nb,c\n", "", "a>b b>c"),
        ("New York,San Juan\nSan Juan,El Paso\n", "", "New York>San Juan San Juan>El Paso"),
        ('"New York" Rome\nRome 5"\n', "", 'New York>Rome Rome>5"'),
        ('a\t"Big" b\n"Big" b\t"c\n', "", 'a>"Big" b "Big" b>"c'),
        ("1 2 0,5\n2 3 1,5\n", "--weight 3", "1>2 2>3"),
        ("a b|c,d\nc,d|e\n", "--separator |", "a b>c,d c,d>e"),
        ("a;b;0,5\nb;c;1,5\n", "--weight 3", "a>b b>c"),
        ("gene,drug\n1,2\n", "", "1>2"),
        ("from,to\na,b\n", "", "a>b"),
        ("gene,drug\na,b\n", "--header", "a>b"),
        ("gene,drug\na,b\n", "--no-header", "gene>drug a>b"),
        ("gene,drug\na,b\n", "--source drug --target GENE", "b>a"),
        ("5,7\n7,9\n", "--source 2 --target 1", "7>5 9>7"),
        ("1,2\n2,3\n", "--source 1 --target 2 --no-header", "1>2 2>3"),
        ("# FromNodeId\tToNodeId\n1\t2\n", "--header", "1>2"),
        ("source,target,\na,b,5\n", "--weight 3", "a>b"),
        ("source,target,2019\na,b,5\n", "--weight 2019", "a>b"),
        (",source,target\n0,a,b\n1,b,c", "", "a>b b>c"),
        ("1 2 5\n2 3 5\n3 1 5\n", "--unweighted", "1>2 2>3 3>1"),
        ("# source to target\n5 7 1\n", "--unweighted", "5>7"),
        ("My small road graph\n1 2\n2 3\n", "", "1>2 2>3"),
        # Nodes whose names are also usual titles.
        ("node0,node1\nnode1,node2\nnode2,node3\n", "", "node0>node1 node1>node2 node2>node3"),
        ("node1,node2,5\nnode2,node3,6\n", "--weight 3", "node1>node2 node2>node3"),
        ("a,start\nstart,end\n", "", "a>start start>end"),
        ("a,source\nsource,target\n", "", "a>source source>target"),
        ("source,target\nsource,a\nsource,target\n", "", "source>a source>target"),
        # Hashtags.
        ("source,target\n#a,#b\n#b,c\n# no,edge\n", "", "#a>#b #b>c"),
        ("#a #b\n#b #c\n", "", "#a>#b #b>#c"),
        ("source,target\n#a,x\n#b,x\n", "", "#a>x #b>x"),
        ("source,target\nx,#a\ny,#a\n", "", "x>#a y>#a"),
        ("source,target\nx,y\ny,z\n#a,x\n", "--no-comments", "x>y y>z #a>x"),
        ("source,target\nx,y\ny,z\n#a,x\n", "--comments", "x>y y>z"),
        ("#Nodes: 3\n1 2\n#7 8\n2 3\n", "", "1>2 2>3"),
    ],
)
def test_every_edge_is_read_and_nothing_else(run, content, options, edges):
    assert run.edges(content, options) == edges


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace(",3", ",-3"), "", "row 3: the weight -3 is negative"),
        (CLEAN.replace(",3", ",-1e-400"), "", "row 3: the weight -1e-400 is negative"),
        (CLEAN.replace(",3", ",inf"), "", "row 3: the weight inf is too large"),
        (CLEAN.replace(",3", ",-inf"), "--cost 3", "row 3: the cost -inf is too large"),
        (CLEAN.replace(",3", ","), "", "row 3: weight is empty"),
        (CLEAN.replace(",3", ",nan"), "", "row 3: weight is 'nan'"),
        (CLEAN.replace(",3", ",1_0"), "", "row 3: weight is '1_0'"),
        (CLEAN.replace(",3", ",1.2.3"), "", "row 3: weight is '1.2.3'"),
        (CLEAN.replace(",3", ",1e" + "9" * 30), "", "row 3: .*not a plain number"),
        (CLEAN.replace(",3", ',"2,5"'), "", "row 3: .*'2,5', but the decimal mark is '.'"),
        (CLEAN.replace("1.5", '"1,500"'), "", "row 2: .*decimals or thousands"),
        ("source;target;weight\na;b;1.500", "", "row 2: .*decimals or thousands"),
        ("Title\n\n" + CLEAN.replace("NA,Zoë", ",Zoë"), "", "row 5: source is empty"),
        (CLEAN.replace("1.5", "1,5"), "", "row 2: it has more cells"),
        (SPACES.replace("NA Z", "N A Z"), "", "row 3: it has more cells"),
        (SPACES.replace("NA Z", "Z"), "--unweighted", "row 3: it has fewer cells"),
        (CLEAN.replace("weight", "length"), "", "row 1: 'length' might hold"),
        (BARE, "", "'untitled column 3' might hold"),
        ("source,target,weight,score\na,b,1,2", "", "'weight' or 'score' might hold"),
        (",source,target\n5,a,b\n2,b,c", "", "'untitled column 1' might hold"),
        (CLEAN, "--score km", "'km' is missing. The columns are 'source'"),
        (BARE, "--weight 4", "a position from 1 to 3"),
        (CLEAN, "--weight 2", "holds the ends"),
        (CLEAN, "--source 2", "the same column"),
        ("source,target,source\na,b,c", "", "more than once"),
        (CLEAN.replace("NA,Z", '"NA,Z'), "", "row 3: it is not valid CSV"),
        (CLEAN.encode("cp1252"), "", "--encoding"),
        (CLEAN + "\0", "", "not text"),
        (CLEAN.replace("Zoë,007", "ZOË,007"), "", "row 4: 'ZOË' differs from 'Zoë' in row 3 only"),
        (CLEAN.replace("NA,Z", "ＮＡ,Z"), "", "row 3: 'ＮＡ' differs from 'NA' in row 2 only"),
        ("source,target\n1,2.0\n2,3.0", "", "row 3: '2' differs from '2.0'"),
        ("gene,drug\na,b\nb,c", "", "row 1: .*--header or --no-header"),
        ("node1,node2\nnode2,node3", "", "--header or --no-header"),
        ("a,b\nb,c", "--source a --target b", "--header or --no-header"),
        ("0,1,2\n5,6,1\n6,7,1", "--weight 3", "--header or --no-header"),
        ("4 2\n1 2 5\n2 3 5", "--weight 3", "row 1: '4 2' does not have as many cells"),
        ("x y\n1 5 6\n2 6 7", "--unweighted", "row 1: 'x y' does not have as many cells"),
        ("0 5 6 1.5\n1 6 7 2\n2 5 7 3", "--weight 4", "column 1 could number the edges"),
        ("who,firm,from,to\na,b,1990,1995", "--unweighted", "or 'from' and 'to'"),
        ("weight,x,y\n1,a,b\n1,b,c", "", "--source COLUMN and --target"),
        ("source,target\nx,y\ny,z\n#a,x", "", "row 4: '#a' .*--comments .*--no-comments"),
        ("source,target\nx,#a\ny,#a\n#x,#b", "", "row 4: '#x' .*--comments"),
        ("a|b,c\nc|d,e\n", "", "--separator"),
        ("a\nb\n", "", "not two or more cells"),
        ("source,target\n", "", "no edges under the header"),
        ("", "", "empty"),
    ],
)
def test_a_fault_gets_one_line(run, content, options, message):
    assert re.search(message, run.error(content, f"marginals {options}"))


@pytest.mark.parametrize(
    ("separator", "typed", "numbers"),
    [
        ("\t", ["1,250.5", "1,500", "2"], [1250.5, 1500, 2]),
        (";", ["1.250,5", "1.500", "0,5"], [1250.5, 1500, 0.5]),
        (";", ["1\u202f250,5", "−3"], [1250.5, -3]),
        (";", ["1'250.5", "2.5"], [1250.5, 2.5]),
        (";", ["1,500", "2"], [1.5, 2]),
        ("\t", ["1.500", "2"], [1.5, 2]),
        ("\t", ["1,250,000", "2"], [1250000, 2]),
    ],
)
def test_numbers_as_people_write_them(run, separator, typed, numbers):
    rows = [("source", "target", "score"), *((f"n{i}", "hub", x) for i, x in enumerate(typed))]
    best = run.json("\n".join(map(separator.join, rows)), "best")
    assert [row["score"] for row in best] == numbers


def test_options_settle_what_is_ambiguous(run):
    other = "From;To;Flow\n007;NA;1.500\nNA;Zoë;3.000\nZoë;007;1.500".encode("cp1252")
    assert run(other, "marginals --weight flow --decimal , --encoding cp1252") == MARGINALS
    assert "0.666666666667" in run(CLEAN, "marginals --unweighted")
    assert run(CLEAN.replace("007", "na"), "marginals --exact-names") == MARGINALS.replace(
        "007", "na"
    )


@pytest.mark.parametrize(
    ("content", "options", "note"),
    [
        (CLEAN, "", ""),
        (CLEAN + "# old,NA,2\n", "", "row 5 is skipped as a comment."),
        ("x,y\n1,2\n", "", "edges are taken to lead from 'x' to 'y'."),
        (
            "source,target,1\na,b,5\n",
            "--weight 1",
            "1 is taken as a column's title, not its position.",
        ),
    ],
)
def test_what_was_assumed_is_said(run, content, options, note):
    run(content, f"marginals {options}")
    assert run.notes.partition("edges.csv: ")[2].strip() == note


CELL = st.text('ab1é ,;\t"\n', min_size=1, max_size=12).map(lambda text: f"x{text}x")


@settings(deadline=None, max_examples=60)
@given(st.lists(st.lists(CELL, min_size=1, max_size=3), min_size=1), st.sampled_from(",;|"))
def test_what_the_csv_module_writes_is_read_back(table, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(table)
    rows = split(text.getvalue(), separator)
    assert [rows.row(index) for index in range(len(rows))] == table


@pytest.mark.parametrize("prefix", ["", "é" * 7, "x" * 70])
@pytest.mark.parametrize("colliding", [False, True])
def test_names_are_numbered_in_order_of_appearance(prefix, colliding, rng, monkeypatch):
    if colliding:
        monkeypatch.setattr(cells, "_mixed", lambda keys, word: keys)
    texts = [f"{prefix}{number}" for number in rng.integers(0, 3000, 20_000)]
    names, numbers = cells.Cells.of(texts).numbered()
    assert names == list(dict.fromkeys(texts))
    assert np.array(names)[numbers].tolist() == texts
